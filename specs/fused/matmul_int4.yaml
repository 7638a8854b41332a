name: fused.matmul_int4
description: matmul(x, packed, scales) is x @ weight.T, for int4 weights with a scale for each group of G.
op: torch_kernels.py:matmul_int4
reference: references.py:matmul_int4
dims: {M: 1..33, N: 1..70, groups: 1..4, G: [32, 128]}
inputs:
  x: {shape: [M, groups * G]}
  packed: {shape: [N, groups * G // 2], range: [0, 255], dtype: uint8}  # weight + 8, the even one in the low half
  scales: {shape: [N, groups], range: [0.001, 0.1]}
dtype: [float32, float16, bfloat16]
tags: [fused]
