# Integer results must be exact. Large values show a kernel that goes through float32.
op: torch.floor_divide
reference: references.py:floor_divide
dims: {N: 1..100}
inputs:
  x: {shape: [N]}
  y: {shape: [N], range: -9..9, domain: nonzero}
dtype: [int32, int64]
