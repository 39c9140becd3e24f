name: mimi
description: The encoder of the Mimi codec
family: transformers
checkpoint:
  hub: kyutai/mimi
architecture:
  model_type: mimi
