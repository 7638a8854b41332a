name: midpoint_sum_wraps.good
op: midpoint_sum_wraps.py:good
reference: midpoint_sum_wraps.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  a: {shape: [B, N]}
  b: {shape: [B, N]}
dtype: [int16, int32]
---
name: midpoint_sum_wraps.bad
op: midpoint_sum_wraps.py:bad
reference: midpoint_sum_wraps.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  a: {shape: [B, N]}
  b: {shape: [B, N]}
dtype: [int16, int32]
