# An op whose first argument is a tensor of any shape.
extends: _base.yaml
dims:
  S: {rank: 0..4, size: 0..9}
inputs:
  x: {shape: [S...]}
