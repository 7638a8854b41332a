# The library has the shapes and a plain reference for common fused ops. Name your kernel, and change what differs.
extends: tspec:fused/rms_norm
op: kernels.py:rms_norm
dims: {N: [64, 1000]}
dtype: [float32, bfloat16]
