# A run of dims stands for a shape of any rank.
op: torch.add
reference: references.py:add
dims:
  S: {rank: 0..4, size: 0..6}
inputs:  # passed by position
  x: {shape: [S...], broadcast: true}  # Any dim may become 1, and leading dims may go.
  y: {shape: [S...], broadcast: true}
kwargs:  # passed by keyword
  alpha: {one_of: [1, 2]}
dtype: [float32, int32]
