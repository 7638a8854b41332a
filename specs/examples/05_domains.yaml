# `domain` and `range` keep random values where the op is defined.
op: torch.rsqrt
reference: references.py:rsqrt
dims: {N: 1..300}
inputs:
  x: {shape: [N], domain: positive}
dtype: [float32, float64]
---
# A file may hold several specs, if they have names.
name: 05_sorted_domain
op: torch.searchsorted
reference: references.py:searchsorted
dims: {Bins: 1..40, N: 1..100}
inputs:
  boundaries: {shape: [Bins], range: [-2, 2], domain: sorted}
  x: {shape: [N]}
layout: contiguous
