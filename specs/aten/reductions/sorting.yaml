name: aten.sort
op: torch.ops.aten.sort.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8, bool]
inputs:
  dim: {dim_of: x}
  descending: {one_of: [false, true]}
outputs:  # This overload does not promise to be stable.
  - {tolerance: exact}
  - {index_of: x, along: dim, ties: any}
variants:
  - name: any_rank
  - {name: long_rows, dims: {S: {rank: 0..1, size: 1..3}, N: 1..600}, inputs: {x: {shape: [S..., N]}, dim: -1}}
---
name: aten.topk
op: torch.ops.aten.topk.default
extends: ../_along.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
dims: {N: 1..200, K: 0..20}
where: K <= N
inputs:
  k: K
  dim: axis
  largest: {one_of: [true, false]}
outputs:
  - {tolerance: exact}
  - {index_of: x, along: dim, ties: any}
