name: whisper-small
description: The encoder of Whisper small
family: transformers
checkpoint:
  hub: openai/whisper-small
  revision: 973afd24965f72e36ca33b3055d56a652f456b4d
architecture:
  model_type: whisper
  d_model: 768
  encoder_layers: 12
  encoder_attention_heads: 12
  encoder_ffn_dim: 3072
