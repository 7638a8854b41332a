name: aten.refuses.no_such_dim
extends: _refusal.yaml
raises: IndexError
inputs:
  x: {shape: [2, 3]}
  dim: {one_of: [2, -3]}
variants:
  - {name: argmax, op: torch.ops.aten.argmax.default}
  - {name: argmin, op: torch.ops.aten.argmin.default}
  - {name: max.dim, op: torch.ops.aten.max.dim}
  - {name: min.dim, op: torch.ops.aten.min.dim}
  - {name: any.dim, op: torch.ops.aten.any.dim}
  - {name: prod.dim_int, op: torch.ops.aten.prod.dim_int}
  - {name: cumsum, op: torch.ops.aten.cumsum.default}
  - {name: sort, op: torch.ops.aten.sort.default}
  - {name: squeeze.dim, op: torch.ops.aten.squeeze.dim}
  - {name: _softmax, op: torch.ops.aten._softmax.default, inputs: {half_to_float: false}}
  - {name: _log_softmax, op: torch.ops.aten._log_softmax.default, inputs: {half_to_float: false}}
  - {name: select.int, op: torch.ops.aten.select.int, inputs: {index: 0}}
  - {name: slice.Tensor, op: torch.ops.aten.slice.Tensor}
  - {name: unsqueeze, op: torch.ops.aten.unsqueeze.default, inputs: {dim: {one_of: [3, -4]}}}
---
name: aten.refuses.no_such_dims
extends: _refusal.yaml
raises: IndexError
inputs:
  x: {shape: [2, 3]}
  dims: [2]
variants:
  - {name: sum.dim_IntList, op: torch.ops.aten.sum.dim_IntList}
  - {name: mean.dim, op: torch.ops.aten.mean.dim}
  - {name: var.dim, op: torch.ops.aten.var.dim}
  - {name: amax, op: torch.ops.aten.amax.default}
  - {name: amin, op: torch.ops.aten.amin.default}
  - {name: any.dims, op: torch.ops.aten.any.dims}
  - {name: flip, op: torch.ops.aten.flip.default}
  - {name: squeeze.dims, op: torch.ops.aten.squeeze.dims}
---
name: aten.refuses.empty_dim
extends: _refusal.yaml
raises: IndexError
inputs:
  x: {shape: [2, 0]}
  dim: 1
variants:
  - {name: argmax, op: torch.ops.aten.argmax.default}
  - {name: argmin, op: torch.ops.aten.argmin.default}
  - {name: max.dim, op: torch.ops.aten.max.dim}
  - {name: min.dim, op: torch.ops.aten.min.dim}
  - {name: amax, op: torch.ops.aten.amax.default, inputs: {dim: [1]}}
  - {name: amin, op: torch.ops.aten.amin.default, inputs: {dim: [1]}}
---
name: aten.refuses.no_such_index
extends: _refusal.yaml
raises: IndexError
inputs:
  x: {shape: [2, 3]}
skip: [{when: device != "cpu", reason: an accelerator reports a bad index later and cannot go on}]
variants:
  - {name: select.int, op: torch.ops.aten.select.int, inputs: {dim: 0, index: 2}}
  - {name: index.Tensor, op: torch.ops.aten.index.Tensor, inputs: {indices: [{data: [2], dtype: int64}]}}
  - name: index_put
    op: torch.ops.aten.index_put.default
    inputs: {indices: [{data: [-3], dtype: int64}], values: {shape: []}}
  - {name: index_select, op: torch.ops.aten.index_select.default, inputs: {dim: 0, index: {data: [2], dtype: int64}}}
  - {name: embedding, op: torch.ops.aten.embedding.default, inputs: {indices: {data: [2], dtype: int64}}}
  - name: gather
    op: torch.ops.aten.gather.default
    inputs: {dim: 0, index: {data: [[2]], dtype: int64}}
    raises: RuntimeError
  - name: scatter.value
    op: torch.ops.aten.scatter.value
    inputs: {dim: 0, index: {data: [[2]], dtype: int64}, value: 1}
    raises: RuntimeError
  - name: scatter_add
    op: torch.ops.aten.scatter_add.default
    inputs: {dim: 0, index: {data: [[2]], dtype: int64}, src: {shape: [1, 1]}}
    raises: RuntimeError
