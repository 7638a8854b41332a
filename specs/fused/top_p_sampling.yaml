name: fused.top_p_sampling
description: sample(logits, p) draws a token for each row, from the fewest likeliest ones that have the mass p.
op: torch_kernels.py:top_p_sampling
reference: references.py:top_p_sampling
dims: {B: 1..32, V: 1..300}
inputs:
  logits: {shape: [B, V], domain: unique}  # so that it is clear which tokens are the likeliest
  p: {one_of: [0.5, 0.9]}
values: [normal, moderate]
tolerance: distribution
dtype: [float32, float16, bfloat16]
tags: [fused]
