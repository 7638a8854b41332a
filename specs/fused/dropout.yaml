name: fused.dropout
description: dropout(x, p) is 0 with the probability p, and else x / (1 - p).
op: torch_kernels.py:dropout
reference: references.py:dropout
dims: {B: 1..9, N: 1..2100}
inputs:
  x: {shape: [B, N]}
  p: {one_of: [0.1, 0.5]}
tolerance: distribution
dtype: [float32, float16, bfloat16]
tags: [fused]
