name: moonshine-tiny
description: The encoder of Moonshine tiny
family: transformers
checkpoint:
  hub: UsefulSensors/moonshine-tiny
  revision: 390624ed33d594443aa4aa221f5b9f283b545b5a
architecture:
  model_type: moonshine
  pad_head_dim_to_multiple_of: 8
