# A random op cannot match its reference draw by draw. `distribution` compares hundreds of draws of each.
op: torch.bernoulli
reference: references.py:bernoulli
dims: {B: 1..4, N: 1..64}
inputs:
  p: {shape: [B, N], range: [0, 1]}
tolerance: distribution
cases: 8
