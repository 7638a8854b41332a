extends: ../_floats.yaml
dims:
  B: 1..5
  C: 1..17
  Space: {rank: 0..3, size: 1..5}
inputs:
  x: {shape: [B, C, Space...]}
  weight: {one_of: [{shape: [C]}, null]}
  bias: {one_of: [{shape: [C]}, null]}
