name: encodec
description: The encoder of EnCodec at 24 kHz
family: transformers
checkpoint:
  hub: facebook/encodec_24khz
  revision: c1dbe2ae3f1de713481a3b3e7c47f357092ee040
architecture:
  model_type: encodec
