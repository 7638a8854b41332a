name: aten.gather
op: torch.ops.aten.gather.default
extends: ../_along.yaml
dims: {K: 0..20}
inputs:
  dim: axis
  index: {shape: [Before..., K, After...], index_of: x, along: dim}
---
name: aten.index_select
op: torch.ops.aten.index_select.default
extends: ../_along.yaml
dims:
  K: {rank: 0..1, size: 0..20}
inputs:
  dim: axis
  index: {shape: [K...], index_of: x, along: dim}
variants:
  - name: int64_index
  - {name: int32_index, dtype: float32, inputs: {index: {dtype: int32}}}
---
name: aten.index.Tensor
op: torch.ops.aten.index.Tensor
extends: ../_base.yaml
dims:
  M: 1..6
  C: 0..4
  N: 1..9
  K: {rank: 0..2, size: 0..5}
let:
  rows: {shape: [K...], dtype: int64, range: [-M, M - 1], broadcast: true}
  columns: {shape: [K...], dtype: int64, range: [-N, N - 1], broadcast: true}
inputs:
  x: {shape: [M, C, N]}
variants:
  - {name: first_dim, inputs: {indices: [rows]}}
  - {name: last_dim, inputs: {indices: [null, null, columns]}}
  - {name: dims_apart, inputs: {indices: [rows, null, columns]}}
  - {name: mask, inputs: {indices: [{shape: [M, C], dtype: bool}]}}
---
name: aten.nonzero
op: torch.ops.aten.nonzero.default
extends: ../_tensor.yaml
---
name: aten.embedding
op: torch.ops.aten.embedding.default
extends: ../_base.yaml
dims:
  V: 1..40
  D: 0..33
  S: {rank: 0..3, size: 0..5}
inputs:
  weight: {shape: [V, D]}
  indices: {shape: [S...], index_of: weight, along: 0}
variants:
  - name: defaults
  - {name: options, dtype: float32, inputs: {indices: {dtype: int32}, padding_idx: 0, scale_grad_by_freq: true}}
---
name: aten._embedding_bag
op: torch.ops.aten._embedding_bag.default
extends: ../_floats.yaml
dims: {V: 1..40, D: 1..33, Bags: 1..5, K: 0..30}
inputs:
  weight: {shape: [V, D]}
  indices: {shape: [K], index_of: weight, along: 0}
  offsets: {make: bags.py:offsets}
  scale_grad_by_freq: false
outputs: [{shape: [Bags, D]}, ignore, ignore, ignore]  # The rest is each device's own note to its backward op.
variants:
  - {name: sum_mean_max, inputs: {mode: {one_of: [0, 1, 2]}}}
  - {name: weighted, kwargs: {per_sample_weights: {shape: [K]}}}
  - {name: padded, kwargs: {mode: {one_of: [0, 1, 2]}, padding_idx: 0}}
xfail:
  - when: backend == "eager" and device == "cpu" and ("strided" in layout or "expanded" in layout)
    kind: [values, read_outside, exception]
    reason: it ignores the stride of `indices`, which torch.embedding_bag makes contiguous before it calls this op
    strict: false
