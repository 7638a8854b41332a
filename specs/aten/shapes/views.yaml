name: aten.alias
op: torch.ops.aten.alias.default
extends: ../_tensor.yaml
---
name: aten.view
op: torch.ops.aten.view.default
extends: ../_tensor.yaml
layout: [contiguous, offset]  # No other layout can be flattened without a copy.
inputs:
  size: {one_of: [[-1], [1, {expr: prod(S)}, 1], S]}
---
name: aten.permute
op: torch.ops.aten.permute.default
extends: ../_tensor.yaml
variants:
  - {name: rank0, dims: {S: {rank: 0}}, inputs: {dims: []}}
  - {name: rank2, dims: {S: {rank: 2}}, inputs: {dims: [1, 0]}}
  - {name: rank3, dims: {S: {rank: 3}}, inputs: {dims: [-1, 0, 1]}}
  - {name: rank4, dims: {S: {rank: 4}}, inputs: {dims: [0, 2, 1, 3]}}
---
name: aten.expand
op: torch.ops.aten.expand.default
extends: ../_tensor.yaml
inputs:
  x: {broadcast: true}
variants:
  - {name: broadcast, inputs: {size: S}}
  - {name: kept_dim, dims: {M: 0..5, N: 0..9}, inputs: {x: {shape: [1, N], broadcast: false}, size: [2, M, -1]}}
---
name: aten.squeeze.dim
op: torch.ops.aten.squeeze.dim
extends: ../_tensor.yaml
dims:
  S: {size: 0..3}
inputs:
  dim: {dim_of: x}
---
name: aten.squeeze.dims
op: torch.ops.aten.squeeze.dims
extends: ../_tensor.yaml
dims:
  S: {size: 0..3}
variants:
  - {name: no_dim, inputs: {dims: []}}
  - {name: one_dim, let: {dim: {dim_of: x}}, inputs: {dims: [dim]}}
  - {name: two_dims, dims: {S: {rank: 2..4}}, inputs: {dims: [-1, 0]}}
---
name: aten.unsqueeze
op: torch.ops.aten.unsqueeze.default
extends: ../_tensor.yaml
inputs:
  dim: {one_of: [0, -1, {expr: len(S) // 2}, {expr: -1 - len(S)}]}
---
name: aten.diagonal
op: torch.ops.aten.diagonal.default
extends: ../_tensor.yaml
dims:
  S: {rank: 2..4}
  Offset: 0..10
variants:
  - name: defaults
  - {name: above, inputs: {offset: Offset, dim1: -2, dim2: -1}}
  - {name: below, inputs: {offset: {expr: -Offset}, dim1: -1, dim2: 0}}
---
name: aten.as_strided
op: torch.ops.aten.as_strided.default
extends: ../_base.yaml
layout: [contiguous, offset]  # The strides address memory, not elements.
dims: {M: 0..6, N: 0..6, RowStride: 0..8, ColumnStride: 0..4}
inputs:
  x: {shape: [8, 8]}
  size: [M, N]
  stride: [RowStride, ColumnStride]
