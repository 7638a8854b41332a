name: decay_scan_half_state.good
op: decay_scan_half_state.py:good
reference: decay_scan_half_state.py:reference
dims: {B: 1..4, T: 1..512, C: 1..16}
inputs:
  x: {shape: [B, T, C]}
  decay: {one_of: [0.875, 0.998046875]}
dtype: [float32, float16, bfloat16]
---
name: decay_scan_half_state.bad
op: decay_scan_half_state.py:bad
reference: decay_scan_half_state.py:reference
dims: {B: 1..4, T: 1..512, C: 1..16}
inputs:
  x: {shape: [B, T, C]}
  decay: {one_of: [0.875, 0.998046875]}
dtype: [float32, float16, bfloat16]
