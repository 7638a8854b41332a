name: int8_matmul_scale_stride.good
op: int8_matmul_scale_stride.py:good
reference: int8_matmul_scale_stride.py:reference
dims: {M: 1..32, K: 1..256, N: 1..64}
inputs:
  a: {shape: [M, K], dtype: int8}
  b: {shape: [K, N], dtype: int8}
  row_scale: {shape: [M], range: [0.001, 0.1]}
  column_scale: {shape: [N], range: [0.001, 0.1]}
dtype: [float32, float16, bfloat16]
---
name: int8_matmul_scale_stride.bad
op: int8_matmul_scale_stride.py:bad
reference: int8_matmul_scale_stride.py:reference
dims: {M: 1..32, K: 1..256, N: 1..64}
inputs:
  a: {shape: [M, K], dtype: int8}
  b: {shape: [K, N], dtype: int8}
  row_scale: {shape: [M], range: [0.001, 0.1]}
  column_scale: {shape: [N], range: [0.001, 0.1]}
dtype: [float32, float16, bfloat16]
