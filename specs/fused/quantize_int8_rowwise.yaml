name: fused.quantize_int8_rowwise
description: quantize(x) gives round(x / scale) in int8, and each row's scale, max(abs(x), 1e-12) / 127, in float32.
op: torch_kernels.py:quantize_int8_rowwise
reference: references.py:quantize_int8_rowwise
dims: {B: 1..9, N: 1..4100}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float16, bfloat16]
tags: [fused]
