name: aten.upsample_nearest2d.vec
op: torch.ops.aten.upsample_nearest2d.vec
extends: ../_floats.yaml
dtype: [float32, float64, float16, bfloat16, uint8]
values: all
dims: {B: 0..2, C: 1..9, H: 2..7, W: 1..9}
inputs:
  x: {shape: [B, C, H, W]}
variants:
  - {name: to_size, dims: {OutH: 1..12, OutW: 1..20}, inputs: {output_size: [OutH, OutW], scale_factors: null}}
  - {name: by_factor, inputs: {output_size: null, scale_factors: {one_of: [[2.0, 2.0], [0.5, 1.5]]}}}
---
name: aten.upsample_bilinear2d.vec
op: torch.ops.aten.upsample_bilinear2d.vec
extends: ../_floats.yaml
dtype: [float32, float64, float16, bfloat16, uint8]
dims: {B: 0..2, C: 1..9, H: 2..7, W: 1..9}
inputs:
  x: {shape: [B, C, H, W]}
  output_size: null
  align_corners: {one_of: [false, true]}
  scale_factors: null
variants:
  - name: to_size
    dims: {OutH: 1..12, OutW: 1..20}
    inputs: {output_size: [OutH, OutW]}
    skip:
      - when: dtype == "uint8" and C == 3 and OutH * OutW == 1
        reason: the CPU kernel, which is the reference, fails an internal assertion
    xfail:
      - when: backend == "eager" and device == "cpu" and dtype == "uint8" and OutW == 1
        reason: &one_column the uint8 kernel of the CPU misplaces the rows of an output that is one pixel wide
        strict: false
  - name: by_factor
    inputs: {scale_factors: {one_of: [[2.0, 2.0], [0.5, 1.5]]}}
    xfail:
      - when: backend == "eager" and device == "cpu" and dtype == "uint8" and W == 1
        reason: *one_column
        strict: false
---
name: aten.grid_sampler_2d
op: torch.ops.aten.grid_sampler_2d.default
extends: ../_floats.yaml
cases: 36
dims: {B: 0..2, C: 1..4, H: 1..7, W: 1..9, OutH: 1..5, OutW: 1..17}
inputs:
  x: {shape: [B, C, H, W]}
  grid: {shape: [B, OutH, OutW, 2], range: [-2, 2]}  # The image spans -1 to 1.
  interpolation_mode: {one_of: [0, 1, 2]}  # bilinear, nearest, bicubic
  padding_mode: {one_of: [0, 1, 2]}  # zeros, border, reflection
  align_corners: {one_of: [false, true]}
