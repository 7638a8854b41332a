name: weight_norm_cached_by_address.good
op: weight_norm_cached_by_address.py:good
reference: weight_norm_cached_by_address.py:reference
dims: {M: 1..16, K: 1..256, N: 1..64}
inputs:
  x: {shape: [M, K]}
  weight: {shape: [N, K]}
dtype: [float32, float16, bfloat16]
---
name: weight_norm_cached_by_address.bad
op: weight_norm_cached_by_address.py:bad
reference: weight_norm_cached_by_address.py:reference
dims: {M: 1..16, K: 1..256, N: 1..64}
inputs:
  x: {shape: [M, K]}
  weight: {shape: [N, K]}
dtype: [float32, float16, bfloat16]
