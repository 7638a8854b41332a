name: atanh_log_of_ratio.good
op: atanh_log_of_ratio.py:good
reference: atanh_log_of_ratio.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N], range: [-0.99, 0.99]}
dtype: [float32, float16, bfloat16]
---
name: atanh_log_of_ratio.bad
op: atanh_log_of_ratio.py:bad
reference: atanh_log_of_ratio.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N], range: [-0.99, 0.99]}
dtype: [float32, float16, bfloat16]
