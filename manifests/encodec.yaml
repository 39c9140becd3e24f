name: encodec
description: The encoder of EnCodec at 24 kHz
family: transformers
checkpoint:
  hub: facebook/encodec_24khz
architecture:
  model_type: encodec
