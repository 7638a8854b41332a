name: hadamard_returns_its_buffer.good
op: hadamard_returns_its_buffer.py:good
reference: hadamard_returns_its_buffer.py:reference
dims: {B: 1..16, P: 0..8}
inputs:
  x: {shape: [B, 2 ** P]}
dtype: [float32, float16, bfloat16]
---
name: hadamard_returns_its_buffer.bad
op: hadamard_returns_its_buffer.py:bad
reference: hadamard_returns_its_buffer.py:reference
dims: {B: 1..16, P: 0..8}
inputs:
  x: {shape: [B, 2 ** P]}
dtype: [float32, float16, bfloat16]
