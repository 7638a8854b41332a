name: matmul_split_k
op: sound_linear.py:matmul_split_k
reference: sound_linear.py:ref_matmul
dims: {M: 1..64, K: 1..384, N: 1..64}
inputs:
  a: {shape: [M, K]}
  b: {shape: [K, N]}
dtype: [bfloat16, float16, float32]
---
name: linear_with_backward
op: sound_linear.py:linear_with_backward
reference: sound_linear.py:ref_linear
dims: {M: 1..64, K: 1..384, N: 1..64}
inputs:
  x: {shape: [M, K]}
  weight: {shape: [N, K]}
  bias: {shape: [N]}
dtype: [bfloat16, float16]
grad: true
---
name: lora_fused
op: sound_linear.py:lora_fused
reference: sound_linear.py:ref_lora
dims: {M: 1..64, K: 1..384, N: 1..64, R: 4..16}
inputs:
  x: {shape: [M, K]}
  weight: {shape: [N, K]}
  down: {shape: [R, K]}
  up: {shape: [N, R]}
kwargs: {scale: 0.5}
dtype: [bfloat16]
---
name: conv2d_im2col
op: sound_linear.py:conv2d_im2col
reference: sound_linear.py:ref_conv2d
dims: {B: 1..2, C: 1..16, K: 1..16, H: 3..20, W: 3..20}
inputs:
  x: {shape: [B, C, H, W]}
  weight: {shape: [K, C, 3, 3]}
  bias: {shape: [K]}
dtype: [bfloat16, float16]
grad: true
---
name: causal_conv_taps
op: sound_linear.py:causal_conv_taps
reference: sound_linear.py:ref_causal_conv
dims: {B: 1..4, C: 1..32, L: 1..200, W: 2..4}
inputs:
  x: {shape: [B, C, L]}
  weight: {shape: [C, W]}
dtype: [bfloat16, float16]
grad: true
---
name: cumsum_blocked
op: sound_linear.py:cumsum_blocked
reference: sound_linear.py:ref_cumsum
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
dtype: [bfloat16, float16]
---
name: stepwise_linear
op: sound_linear.py:stepwise_linear
reference: sound_linear.py:ref_linear
dims: {M: 1..64, K: 1..384, N: 1..64}
inputs:
  x: {shape: [M, K]}
  weight: {shape: [N, K]}
  bias: {shape: [N]}
dtype: [bfloat16, float16]
grad: true
---
name: stepwise_causal_conv
op: sound_linear.py:stepwise_causal_conv
reference: sound_linear.py:ref_causal_conv
dims: {B: 1..4, C: 1..32, L: 1..200, W: 2..4}
inputs:
  x: {shape: [B, C, L]}
  weight: {shape: [C, W]}
dtype: [bfloat16]
