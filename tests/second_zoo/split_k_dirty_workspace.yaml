name: split_k_dirty_workspace.good
op: split_k_dirty_workspace.py:good
reference: split_k_dirty_workspace.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  a: {shape: [B, N]}
  b: {shape: [B, N]}
dtype: [float32, float16, bfloat16]
---
name: split_k_dirty_workspace.bad
op: split_k_dirty_workspace.py:bad
reference: split_k_dirty_workspace.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  a: {shape: [B, N]}
  b: {shape: [B, N]}
dtype: [float32, float16, bfloat16]
