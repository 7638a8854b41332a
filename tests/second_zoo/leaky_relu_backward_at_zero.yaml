name: leaky_relu_backward_at_zero.good
op: leaky_relu_backward_at_zero.py:good
reference: leaky_relu_backward_at_zero.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
  slope: 0.2
dtype: [float32, float16, bfloat16]
grad: true
---
name: leaky_relu_backward_at_zero.bad
op: leaky_relu_backward_at_zero.py:bad
reference: leaky_relu_backward_at_zero.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
  slope: 0.2
dtype: [float32, float16, bfloat16]
grad: true
