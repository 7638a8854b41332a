# `make` calls a function for an argument that no keys describe. It gets the dims that it names, and `with`.
op: torch.segment_reduce
reference: {op: references.py:segment_sums, takes: [x, lengths]}
dims: {N: 1..60, D: 1..9}
inputs:
  x: {shape: [N, D]}
  reduce: sum
kwargs:
  lengths: {make: helpers.py:segment_lengths, with: {segments: 5}}
