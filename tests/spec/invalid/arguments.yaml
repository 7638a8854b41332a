name: forms
op: torch.add
dims: {N: 4}
inputs:
  a: {dtype: int64}
#    ^ a tensor needs `shape`, `data`, `file` or `make`
  b: {shape: [N], one_of: [1]}
#                 ^ keep one of them
  c: {one_of: [{shape: [N]}], dtype: int64}
#                             ^ write it in each choice
  d: {data: [1], range: [0, 1]}
#                ^ `range` does not go with `data`
  e: [2, N * 2]
#        ^ would be passed as text; write `{expr: ...}`
  f: 1..8
#    ^ give the range a name under `dims`
  g: torch.flaot16
#    ^ did you mean `torch.float16`?
  h, i: {shape: [N]}
# ^ unpacks what `{make: ...}` returns
  my arg: 1
# ^ cannot name an argument
kwargs:
  a: 1
# ^ `a` is already an argument, on line 5
---
name: tensors
op: torch.add
inputs:
  a: {shape: [4], range: [8, 1]}
#                        ^ backwards; write `[1, 8]`
  b: {shape: [4], range: [1, 2, 3]}
#                        ^ must be an interval
  c: {shape: [4], range: 0...5}
#                        ^ cannot read the range
  d: {shape: [4], range: [.nan, 1]}
#                         ^ must be a real number
  e: {shape: [4], role: inout, layout: expanded}
#                                      ^ cannot be `expanded`
  f: {shape: [4], layout: {order: [1, 0]}}
#                         ^ is for 2 dims, but the tensor has 1
  g: {shape: [4, 3], domain: [symmetric, postive]}
#                             ^ needs square matrices
#                                        ^ did you mean `positive`?
  h: {shape: [4], domain: positive, range: -2..0}
#                         ^ reaches above 0
  i: {shape: [4], index_of: a, along: 1, dtype: half}
#                                     ^ `a` has no dim 1
#                                               ^ integer dtype
  j: {shape: [4], along: 0}
#                 ^ `along` goes with `index_of`
---
name: data
op: torch.add
inputs:
  a: {data: [[1, 2], [3]]}
#                    ^ make all rows equally long
  b: {data: [1, nan]}
#               ^ write `.nan`
  c: {data: [1, 2, 3], shape: [2, 2]}
#                             ^ needs 4 numbers, but `data` has 3
  d: {data: [{re: 1}]}
#            ^ `{real: 1, imag: 2}`
---
name: names
op: torch.add
dims: {N: 4}
inputs:
  logits: {shape: [N]}
  eps: 1e-6
  a: {dim_of: logit}
#             ^ unknown argument `logit`; did you mean `logits`?
  b: {dim_of: eps}
#             ^ `eps` is not a tensor
  c: {same_as: N}
#              ^ `N` is a dim
  d: {shape: [N], index_of: logits, along: axis}
#                                          ^ unknown dim or argument `axis`
grad: [logits, weight]
#              ^ unknown argument `weight`
reference: {op: self, takes: [logits, esp]}
#                                     ^ did you mean `eps`?
---
name: a cycle
op: torch.add
inputs:
  a: {expr: b + 1}
#           ^ depends on itself: `a` -> `b` -> `a`
  b: {expr: a + 1}
---
name: gradients
op: torch.abs
upstream: [3]
#< add `grad: true`
#          ^ an upstream gradient is a tensor
before:
  - inputs: {x: {same_as: y}}
#                         ^ unknown argument `y`
---
name: segments and lists of dtypes
op: torch.abs
inputs:
  x: {shape: [9]}
  a: {shape: [3], segments_of: x, range: [0, 9]}
#                                 ^ does not go with `segments_of`
  b: {shape: [3], segments_of: x, along: 1}
#                                        ^ `x` has no dim 1
  c: {shape: [3], segments_of: x, dtype: [int32, float32]}
#                                                ^ offsets need an integer dtype
  d, e: {make: torch.rand, dtype: [int32, float32]}
#                                 ^ takes one `dtype`
