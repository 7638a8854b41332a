name: quantize_range_omits_zero.good
op: quantize_range_omits_zero.py:good
reference: quantize_range_omits_zero.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float16, bfloat16]
---
name: quantize_range_omits_zero.bad
op: quantize_range_omits_zero.py:bad
reference: quantize_range_omits_zero.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float16, bfloat16]
