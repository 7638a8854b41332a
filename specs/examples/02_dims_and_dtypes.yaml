# What is listed runs in every combination. What is left open is explored.
op: kernels.py:row_sums
reference: references.py:row_sums
dims:
  B: [1, 8]  # listed: both run
  N: 0..1000  # open: its ends, sizes around powers of two, and others
inputs:
  x: {shape: [B, N]}
dtype: [float32, fp16, bf16]
