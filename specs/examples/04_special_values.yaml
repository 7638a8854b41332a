# NaN, the infinities and -0.0 are tried only when a spec asks for them.
op: torch.relu
reference: references.py:relu
dims: {N: 1..300}
inputs:
  x: {shape: [N]}
values: all  # or a list, such as [normal, special]
tolerance: exact
