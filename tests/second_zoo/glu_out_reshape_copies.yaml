name: glu_out_reshape_copies.good
op: glu_out_reshape_copies.py:good
reference: glu_out_reshape_copies.py:reference
dims: {B: 1..8, N: 1..1024}
inputs:
  out: {shape: [B, N], role: out}
  x: {shape: [B, 2 * N]}
dtype: [float32, float16, bfloat16]
---
name: glu_out_reshape_copies.bad
op: glu_out_reshape_copies.py:bad
reference: glu_out_reshape_copies.py:reference
dims: {B: 1..8, N: 1..1024}
inputs:
  out: {shape: [B, N], role: out}
  x: {shape: [B, 2 * N]}
dtype: [float32, float16, bfloat16]
