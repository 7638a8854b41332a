name: stencil_halo_corner.good
op: stencil_halo_corner.py:good
reference: stencil_halo_corner.py:reference
dims: {B: 1..3, H: 1..80, W: 1..80}
inputs:
  x: {shape: [B, H, W]}
  taps: {shape: [3, 3]}
dtype: [float32, float16, bfloat16]
---
name: stencil_halo_corner.bad
op: stencil_halo_corner.py:bad
reference: stencil_halo_corner.py:reference
dims: {B: 1..3, H: 1..80, W: 1..80}
inputs:
  x: {shape: [B, H, W]}
  taps: {shape: [3, 3]}
dtype: [float32, float16, bfloat16]
