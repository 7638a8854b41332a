# `outputs` has one entry for each output, and adds to the comparison with the reference.
op: torch.topk
reference: references.py:topk
dims: {B: 1..4, N: 1..200, K: 1..10}
where: K <= N
inputs:
  x: {shape: [B, N]}
  k: K
outputs:
  - {shape: [B, K], tolerance: exact}
  - {dtype: int64, max_rank: 2, index_of: x, along: 1, ties: any}  # Among equal values, any index will do.
