name: fused.add_rms_norm
description: add_rms_norm(x, residual, weight, eps) gives the RMS norm of x + residual, and that sum.
op: torch_kernels.py:add_rms_norm
reference: references.py:add_rms_norm
dims: {B: 1..9, N: 1..4100}
inputs:
  x: {shape: [B, N]}
  residual: {shape: [B, N]}
  weight: {shape: [N]}
  eps: 1e-6
dtype: [float32, float16, bfloat16]
tags: [fused]
