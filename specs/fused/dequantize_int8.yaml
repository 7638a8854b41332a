name: fused.dequantize_int8
description: dequantize(q, scale, zero_point) is (q - zero_point) * scale, in float32.
op: torch_kernels.py:dequantize_int8
reference: references.py:dequantize_int8
dims: {B: 1..9, N: 1..1030}
inputs:
  q: {shape: [B, N]}
  scale: {one_of: [0.02, 1.0]}
  zero_point: {one_of: [0, -13]}
dtype: int8
tags: [fused]
