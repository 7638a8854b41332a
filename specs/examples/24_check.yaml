# An eigenvector's sign is arbitrary, so no reference settles it. A `check` asserts, or returns pairs to compare.
op: torch.linalg.eigh
reference: none
check: helpers.py:rebuilds_matrix
dims: {N: 1..12}
inputs:
  matrix: {shape: [N, N], domain: symmetric}
tolerance: {rtol: 1e-4, atol: 1e-4}
