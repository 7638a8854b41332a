name: log_softmax_backward_row_stride.good
op: log_softmax_backward_row_stride.py:good
reference: log_softmax_backward_row_stride.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float16, bfloat16]
grad: true
---
name: log_softmax_backward_row_stride.bad
op: log_softmax_backward_row_stride.py:bad
reference: log_softmax_backward_row_stride.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float16, bfloat16]
grad: true
