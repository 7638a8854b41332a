# An op along one dim of a tensor. That dim has size N, and is counted from either end.
extends: _base.yaml
dims:
  Before: {rank: 0..2, size: 0..4}
  N: 1..17
  After: {rank: 0..1, size: 0..9}
inputs:
  x: {shape: [Before..., N, After...]}
let:
  axis: {one_of: [{expr: len(Before)}, {expr: -1 - len(After)}]}
