name: fused.matmul_fp8
description: matmul(a, b, scale_a, scale_b, bias) is a @ b.T with a scale for each row of a and b, plus bias.
op: torch_kernels.py:matmul_fp8
reference: references.py:matmul_fp8
dims: {M: 1..70, N: 1..70, K: 1..260}
inputs:
  a: {shape: [M, K], dtype: float8_e4m3fn}
  b: {shape: [N, K], dtype: float8_e4m3fn}
  scale_a: {shape: [M], range: [0.001, 0.1], dtype: float32}
  scale_b: {shape: [N], range: [0.001, 0.1], dtype: float32}
  bias: {shape: [N]}
dtype: [float32, float16, bfloat16]
tags: [fused]
