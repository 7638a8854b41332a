# `grad` compares gradients too, for a random upstream gradient.
op: torch.nn.functional.silu
reference: references.py:silu
dims: {B: 1..4, N: 1..100}
inputs:
  x: {shape: [B, N]}
grad: true  # or the names of some inputs
