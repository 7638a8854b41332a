# A kernel may change only the tensors whose `role` allows it. `out` is poisoned first, so a missed element shows.
op: kernels.py:matmul_into
reference: references.py:matmul  # It is not given `out`.
dims: {M: 1..20, K: 1..70, N: 1..20}
inputs:
  a: {shape: [M, K]}
  b: {shape: [K, N]}
  out: {shape: [M, N], role: out}
---
name: 17_in_place
op: torch.Tensor.relu_
reference: references.py:relu
dims: {M: 1..20, N: 1..20}
inputs:
  x: {shape: [M, N], role: inout}
