extends: _base.yaml
dims: {S: {rank: 2}}
inputs:
  z: 1
  x: {domain: positive}
