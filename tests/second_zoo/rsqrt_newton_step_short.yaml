name: rsqrt_newton_step_short.good
op: rsqrt_newton_step_short.py:good
reference: rsqrt_newton_step_short.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N], domain: positive}
dtype: [float32, float16, bfloat16]
---
name: rsqrt_newton_step_short.bad
op: rsqrt_newton_step_short.py:bad
reference: rsqrt_newton_step_short.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N], domain: positive}
dtype: [float32, float16, bfloat16]
