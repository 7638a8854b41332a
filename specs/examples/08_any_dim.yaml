# `dim_of` tries every dim of a tensor, counted from either end.
op: torch.softmax
reference: references.py:softmax
dims:
  S: {rank: 1..4, size: 1..9}
inputs:
  x: {shape: [S...]}
  dim: {dim_of: x}
dtype: [float32, bfloat16]
