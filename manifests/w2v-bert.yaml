name: w2v-bert
description: w2v-BERT 2.0, SeamlessM4T v2's pre-trained speech encoder
family: transformers
checkpoint:
  hub: facebook/w2v-bert-2.0
architecture:
  model_type: wav2vec2-bert
