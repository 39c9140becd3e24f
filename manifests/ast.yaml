name: ast
description: The Audio Spectrogram Transformer, fine-tuned on AudioSet
family: transformers
checkpoint:
  hub: MIT/ast-finetuned-audioset-10-10-0.4593
architecture:
  model_type: audio-spectrogram-transformer
