name: mask_count_byte_lanes.good
op: mask_count_byte_lanes.py:good
reference: mask_count_byte_lanes.py:reference
dims: {B: 1..8, N: 1..4096}
inputs:
  keep: {shape: [B, N]}
dtype: bool
---
name: mask_count_byte_lanes.bad
op: mask_count_byte_lanes.py:bad
reference: mask_count_byte_lanes.py:reference
dims: {B: 1..8, N: 1..4096}
inputs:
  keep: {shape: [B, N]}
dtype: bool
