# `skip` leaves cases out. `xfail` runs them, and fails the spec once the fault is mended.
op: kernels.py:row_sums
reference: references.py:row_sums
dims: {B: 1..4, N: 1..300}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float64, bfloat16]
skip:
  - {when: dtype == "bfloat16" and device == "mps", reason: older Macs have no bfloat16}
xfail:
  - {when: dtype == "float64", reason: the kernel adds in float32}
