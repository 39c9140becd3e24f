"""Writes a model's state and its probe as one ONNX graph."""
