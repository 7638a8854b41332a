# One dim can appear in several shapes. `cases` is the budget for exploring, for each dtype.
op: torch.matmul
reference: references.py:matmul
dims:
  Batch: {rank: 0..2, size: 1..3}
  M: 1..20
  K: 0..130
  N: 1..20
inputs:
  a: {shape: [Batch..., M, K]}
  b: {shape: [Batch..., K, N]}
dtype: [float32, bfloat16]
cases: 40
