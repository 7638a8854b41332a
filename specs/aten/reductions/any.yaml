name: aten.any
op: torch.ops.aten.any.default
extends: ../_tensor.yaml
---
name: aten.any.dim
op: torch.ops.aten.any.dim
extends: ../_tensor.yaml
inputs:
  dim: {dim_of: x}
  keepdim: {one_of: [false, true]}
---
name: aten.any.dims
op: torch.ops.aten.any.dims
extends: _dims.yaml
