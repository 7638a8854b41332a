# `auto` allows only for rounding. A deliberate approximation states how far off it may be.
op: kernels.py:quick_gelu
reference: references.py:gelu
inputs:
  x: {shape: [8, 256]}
layout: contiguous
values: normal
dtype: [float32, bfloat16]
tolerance:
  bfloat16: {rtol: 2e-2, atol: 3e-2}
  default: {atol: 2.1e-2, snr_db: 30}  # Both must hold. There are also ulps, l1 and mse.
