# `index_of` draws indices that are valid for another tensor.
op: torch.index_select
reference: references.py:index_select
dims:
  S: {rank: 1..3, size: 1..9}
  K: 1..12
inputs:
  x: {shape: [S...]}
  dim: {dim_of: x}
  index: {shape: [K], index_of: x, along: dim}
dtype: [float32, int64, bool]
