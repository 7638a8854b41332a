name: aten.sum.dim_IntList
op: torch.ops.aten.sum.dim_IntList
extends: _dims.yaml
---
name: aten.sum.dim_IntList.dtype
op: torch.ops.aten.sum.dim_IntList
extends: ../_tensor.yaml
dtype: [float16, bfloat16, int8, bool]
inputs: {dims: null}
kwargs: {dtype: torch.float32}
---
name: aten.mean
op: torch.ops.aten.mean.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, complex64]
variants:
  - name: same
  - {name: widened, dtype: [float16, bfloat16, int8], kwargs: {dtype: torch.float32}}
---
name: aten.mean.dim
op: torch.ops.aten.mean.dim
extends: _dims.yaml
dtype: [float32, float64, float16, bfloat16, complex64]
---
name: aten.cumsum
op: torch.ops.aten.cumsum.default
extends: ../_tensor.yaml
inputs:
  dim: {dim_of: x}
variants:
  - name: any_rank
  - {name: long_rows, dims: {S: {rank: 0..1, size: 1..3}, N: 1..2100}, inputs: {x: {shape: [S..., N]}, dim: -1}}
  - {name: widened, dtype: [float16, int8], kwargs: {dtype: torch.float32}}
---
name: aten.prod
op: torch.ops.aten.prod.default
extends: ../_tensor.yaml
dims:
  S: {rank: 0..3, size: 0..3}  # Longer products only overflow.
---
name: aten.prod.dim_int
op: torch.ops.aten.prod.dim_int
extends: ../_tensor.yaml
inputs:
  dim: {dim_of: x}
  keepdim: {one_of: [false, true]}
---
name: aten.var.dim
op: torch.ops.aten.var.dim
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, complex64]
let:
  dim: {dim_of: x}
inputs:
  dims: {one_of: [null, [dim]]}
  unbiased: {one_of: [true, false]}
  keepdim: {one_of: [false, true]}
---
name: aten.var.correction
op: torch.ops.aten.var.correction
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, complex64]
kwargs:
  correction: {one_of: [null, 0, 1.5]}
variants:
  - {name: all_dims, inputs: {dims: null}}
  - {name: two_dims, dims: {S: {rank: 2..4}}, inputs: {dims: [-1, 0]}, kwargs: {keepdim: true}}
  - {name: long_rows, dims: {S: {rank: 0..1, size: 1..3}, N: 2..2100}, inputs: {x: {shape: [S..., N]}, dims: [-1]}}
