name: segment_sum_empty_segment.good
op: segment_sum_empty_segment.py:good
reference: segment_sum_empty_segment.py:reference
dims: {T: 1..256, D: 1..64, S: 1..16}
inputs:
  x: {shape: [T, D]}
  bounds: {make: segment_sum_empty_segment.py:offsets}
dtype: [float32, float16, bfloat16]
---
name: segment_sum_empty_segment.bad
op: segment_sum_empty_segment.py:bad
reference: segment_sum_empty_segment.py:reference
dims: {T: 1..256, D: 1..64, S: 1..16}
inputs:
  x: {shape: [T, D]}
  bounds: {make: segment_sum_empty_segment.py:offsets}
dtype: [float32, float16, bfloat16]
