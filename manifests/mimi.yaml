name: mimi
description: The encoder of the Mimi codec
family: transformers
checkpoint:
  hub: kyutai/mimi
  revision: 89091b3e466eb6a9d11e537bf26b144f194978f7
architecture:
  model_type: mimi
