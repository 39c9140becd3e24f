name: w2v-bert
description: w2v-BERT 2.0, SeamlessM4T v2's pre-trained speech encoder
family: transformers
checkpoint:
  hub: facebook/w2v-bert-2.0
  revision: da985ba0987f70aaeb84a80f2851cfac8c697a7b
architecture:
  model_type: wav2vec2-bert
