name: fused.rms_norm
description: rms_norm(x, weight, eps) is x / sqrt(mean(x * x) + eps) * weight, along the last dim.
op: torch_kernels.py:rms_norm
reference: references.py:rms_norm
dims: {B: 1..9, N: 1..4100}
inputs:
  x: {shape: [B, N]}
  weight: {shape: [N]}
  eps: 1e-6
dtype: [float32, float16, bfloat16]
tags: [fused]
