# An argument may be a list of tensors. `let` names a value without passing it.
op: torch.cat
reference: references.py:cat
dims: {M: 1..6, K: 0..6, N: 1..9}
let:
  border: {shape: [M, N]}
inputs:
  tensors: [border, {shape: [K, N]}, border]
