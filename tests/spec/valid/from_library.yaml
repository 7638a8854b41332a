extends: tspec:fused/rms_norm
op: kernels.py:rms_norm
