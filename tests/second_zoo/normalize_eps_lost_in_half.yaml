name: normalize_eps_lost_in_half.good
op: normalize_eps_lost_in_half.py:good
reference: normalize_eps_lost_in_half.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float16, bfloat16]
---
name: normalize_eps_lost_in_half.bad
op: normalize_eps_lost_in_half.py:bad
reference: normalize_eps_lost_in_half.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float16, bfloat16]
