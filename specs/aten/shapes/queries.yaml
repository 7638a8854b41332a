name: aten.sym_numel
op: torch.ops.aten.sym_numel.default
extends: ../_tensor.yaml
dtype: [float32, complex64, int64, bool]
---
name: aten.sym_size.int
op: torch.ops.aten.sym_size.int
extends: ../_tensor.yaml
dtype: [float32, complex64, int64, bool]
dims:
  S: {rank: 1..4}
inputs:
  dim: {dim_of: x}
---
name: aten.sym_stride.int
op: torch.ops.aten.sym_stride.int
extends: ../_tensor.yaml
dtype: [float32, complex64, int64, bool]
layout: [contiguous, offset]  # The reference is given a contiguous copy.
dims:
  S: {rank: 1..4, size: 1..9}
inputs:
  dim: {dim_of: x}
---
name: aten.sym_is_contiguous
op: torch.ops.aten.sym_is_contiguous.default
extends: ../_base.yaml
dtype: [float32, complex64, int64, bool]
reference: none
inputs:
  x: {shape: [2, 3, 4, 5]}
variants:
  - {name: contiguous, layout: contiguous, outputs: [{data: true}]}
  - {name: gaps, layout: [strided, padded], outputs: [{data: false}]}
  - {name: channels_last, layout: channels_last, inputs: {format: torch.channels_last}, outputs: [{data: true}]}
---
name: aten._local_scalar_dense
op: torch.ops.aten._local_scalar_dense.default
extends: ../_tensor.yaml
dims:
  S: {size: 1}
