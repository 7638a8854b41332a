name: matmul_k_loop
op: subtle_linear.py:matmul_k_loop
reference: subtle_linear.py:ref_matmul
dims: {M: 1..64, K: 256..512, N: 1..64}
inputs:
  a: {shape: [M, K]}
  b: {shape: [K, N]}
dtype: [bfloat16, float16]
---
name: linear_shared_path
op: subtle_linear.py:linear_shared_path
reference: subtle_linear.py:ref_linear
dims: {M: 1..64, K: 1..384, N: 1..64}
inputs:
  x: {shape: [M, K]}
  weight: {shape: [N, K]}
  bias: {shape: [N]}
dtype: [float16]
---
name: avg_pool_same
op: subtle_linear.py:avg_pool_same
reference: subtle_linear.py:ref_avg_pool
dims: {B: 1..4, C: 1..16, L: 32..256}
inputs:
  x: {shape: [B, C, L]}
kwargs: {size: 31}
dtype: [bfloat16, float16]
grad: true
---
name: causal_conv_trainable
op: subtle_linear.py:causal_conv_trainable
reference: subtle_linear.py:ref_causal_conv
dims: {B: 1..4, C: 1..32, L: 64..300, W: 2..4}
inputs:
  x: {shape: [B, C, L]}
  weight: {shape: [C, W]}
dtype: [bfloat16, float16]
grad: true
