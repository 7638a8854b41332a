name: aten._fft_r2c
op: torch.ops.aten._fft_r2c.default
extends: ../_floats.yaml
dtype: [float32, float64]
dims:
  Batch: {rank: 0..2, size: 1..4}
  N: 1..130
inputs:
  x: {shape: [Batch..., N]}
  dims: [{expr: len(Batch)}]
  normalization: {one_of: [0, 1, 2]}
  onesided: {one_of: [true, false]}
variants:
  - name: last_dim
  - {name: two_dims, dims: {Batch: {rank: 1..2}}, inputs: {dims: [0, {expr: len(Batch)}]}}
---
name: aten._fft_c2r
op: torch.ops.aten._fft_c2r.default
extends: ../_floats.yaml
dtype: [complex64, complex128]
dims:
  Batch: {rank: 0..2, size: 1..4}
  N: 1..130
inputs:
  x: {shape: [Batch..., N // 2 + 1]}
  dims: [{expr: len(Batch)}]
  normalization: {one_of: [0, 1, 2]}
  last_dim_size: N
variants:
  - name: last_dim
  - {name: two_dims, dims: {Batch: {rank: 1..2}}, inputs: {dims: [0, {expr: len(Batch)}]}}
