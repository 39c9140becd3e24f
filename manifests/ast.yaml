name: ast
description: The Audio Spectrogram Transformer, fine-tuned on AudioSet
family: transformers
checkpoint:
  hub: MIT/ast-finetuned-audioset-10-10-0.4593
  revision: f826b80d28226b62986cc218e5cec390b1096902
architecture:
  model_type: audio-spectrogram-transformer
