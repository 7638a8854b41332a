# As _dims.yaml, for the reductions that have no value over an empty dim.
extends: _dims.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8, bool]
variants:
  - {name: all_dims, where: prod(S) > 0}
  - {name: one_dim, let: {dim: {dim_of: x}}, inputs: {dims: [dim]}, where: "len(S) == 0 or S[dim] > 0"}
  - {name: two_dims, dims: {S: {rank: 2..4}}, inputs: {dims: [-1, 0]}, where: "S[0] * S[-1] > 0"}
  - {name: long_rows, dims: {S: {rank: 0..1, size: 1..3}, N: 1..2100}, inputs: {x: {shape: [S..., N]}, dims: [-1]}}
