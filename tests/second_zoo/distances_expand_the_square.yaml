name: distances_expand_the_square.good
op: distances_expand_the_square.py:good
reference: distances_expand_the_square.py:reference
dims: {M: 1..32, N: 1..32, D: 1..128}
inputs:
  a: {shape: [M, D]}
  b: {shape: [N, D]}
dtype: [float32, float16, bfloat16]
---
name: distances_expand_the_square.bad
op: distances_expand_the_square.py:bad
reference: distances_expand_the_square.py:reference
dims: {M: 1..32, N: 1..32, D: 1..128}
inputs:
  a: {shape: [M, D]}
  b: {shape: [N, D]}
dtype: [float32, float16, bfloat16]
