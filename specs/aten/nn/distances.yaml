name: aten._cdist_forward
op: torch.ops.aten._cdist_forward.default
extends: ../_floats.yaml
dtype: [float32, float64]
dims:
  Batch: {rank: 0..2, size: 0..3}
  P: 0..30
  R: 0..30
  M: 0..17
inputs:
  x1: {shape: [Batch..., P, M]}
  x2: {shape: [Batch..., R, M]}
variants:
  - {name: direct, inputs: {p: {one_of: [0, 1, 2, 3, .inf]}, compute_mode: 2}}
  - {name: default_mode, inputs: {p: 2, compute_mode: null}}
xfail:
  - when: backend == "eager" and device == "cpu" and compute_mode == null and max(P, R) > 25
    reason: past 25 rows it uses x*x - 2*x*y + y*y, so the distance from 10000 to 10001 is 0
    strict: false
---
name: aten._pdist_forward
op: torch.ops.aten._pdist_forward.default
extends: ../_floats.yaml
dtype: [float32, float64]
layout: [contiguous, offset]  # It refuses the others.
dims: {N: 0..17, M: 0..33}
inputs:
  x: {shape: [N, M]}
  p: {one_of: [0, 1, 2, 3, .inf]}
