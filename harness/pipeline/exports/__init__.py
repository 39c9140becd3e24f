"""An export on the host: its folder, and running it with ONNX Runtime."""
