name: fused.layer_norm
description: layer_norm(x, weight, bias, eps) is (x - mean) / sqrt(variance + eps) * weight + bias, along the last dim.
op: torch_kernels.py:layer_norm
reference: references.py:layer_norm
dims: {B: 1..9, N: 1..4100}
inputs:
  x: {shape: [B, N]}
  weight: {shape: [N]}
  bias: {shape: [N]}
  eps: 1e-5
dtype: [float32, float16, bfloat16]
tags: [fused]
