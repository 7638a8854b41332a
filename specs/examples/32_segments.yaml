# `segments_of` cuts a dim into segments, as `cu_seqlens` does. Empty ones are explored, and one that holds everything.
op: kernels.py:sums_between
reference: references.py:sums_between
dims: {B: 1..6, T: 1..100, D: 1..8}
inputs:
  x: {shape: [T, D]}
  offsets: {shape: [B + 1], segments_of: x, along: 0, dtype: [int32, int64]}  # A list of dtypes runs each.
