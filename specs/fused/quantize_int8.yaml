name: fused.quantize_int8
description: quantize(x, scale, zero_point) is round(x / scale) + zero_point, clamped to int8. Halves round to even.
op: torch_kernels.py:quantize_int8
reference: references.py:quantize_int8
dims: {B: 1..9, N: 1..1030}
inputs:
  x: {shape: [B, N]}
  scale: {one_of: [0.02, 1.0]}
  zero_point: {one_of: [0, -13]}
dtype: [float32, float16, bfloat16]
tags: [fused]
