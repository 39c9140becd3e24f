name: whisper-base
description: The encoder of Whisper base
family: transformers
checkpoint:
  hub: openai/whisper-base
  revision: e37978b90ca9030d5170a5c07aadb050351a65bb
architecture:
  model_type: whisper
  d_model: 512
  encoder_layers: 6
  encoder_attention_heads: 8
  encoder_ffn_dim: 2048
