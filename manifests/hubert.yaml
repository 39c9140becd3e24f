name: hubert
description: HuBERT Base, pre-trained on LibriSpeech 960 h
family: fairseq
published: HuBERT Base
checkpoint:
  url: https://dl.fbaipublicfiles.com/hubert/hubert_base_ls960.pt
  sha256: 1703cf8d2cdc76f8c046f5f6a9bcd224e0e6caf4744cad1a1f4199c32cac8c8d
normalize: false
architecture:
  model: hubert
  final_dim: 256
  labels: 504
