name: fused.rope
description: rope(x, cos, sin) turns each pair x[..., i], x[..., i + D / 2] by the angle of its position and i.
op: torch_kernels.py:rope
reference: references.py:rope
dims: {B: 1..2, H: 1..4, L: 1..70, D: [16, 64, 80]}
inputs:
  x: {shape: [B, H, L, D]}
  cos: {shape: [L, D // 2], range: [-1, 1]}
  sin: {shape: [L, D // 2], range: [-1, 1]}
dtype: [float32, float16, bfloat16]
tags: [fused]
