name: parakeet
description: The encoder of Parakeet CTC 1.1B
family: transformers
checkpoint:
  hub: nvidia/parakeet-ctc-1.1b
architecture:
  model_type: parakeet_ctc
  encoder_config: {num_hidden_layers: 42}
