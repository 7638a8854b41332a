# A tensor and a Python number.
extends: ../_tensor.yaml
inputs:
  other: {one_of: [0, 2, -0.5]}
