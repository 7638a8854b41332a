extends: _factory.yaml
dims:
  S: {rank: 0..4, size: 0..9}
inputs:
  size: S
