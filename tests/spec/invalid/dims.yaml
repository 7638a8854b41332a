name: bad dims
op: torch.abs
dims:
  A: 8..1
#    ^ the range `8..1` is backwards; write `1..8`
  B: -1
#    ^ a size (0 or more)
  C: 1-8
#    ^ a range such as `1..4096`
  D: {rank: 2}
#    ^ needs both `rank` and `size`
  E: [1..100000]
#    ^ limit of 10,000 sizes
  F: {rank: 0..100, size: 2}
#           ^ limit of 64
  G: 2.5
#    ^ not `2.5`
  in: 3
# ^ has its own meaning
  head-dim: 3
# ^ cannot name a dim
inputs:
  x: {shape: [A, B, C, D..., E, G]}
---
name: bad shapes
op: torch.add
dims: {N: 8, HEADS: 2}
inputs:
  a: {shape: [n, HEAD]}
#             ^ unknown dim or argument `n`; did you mean `N`?
#                ^ did you mean `HEADS`?
  b: {shape: [Q]}
#             ^ define it under `dims`
  c: {shape: [1..8, N..., -1, 7 / 2]}
#             ^ give the range or run a name under `dims`
#                   ^ not a run of dims
#                         ^ 0 or more
#                             ^ must be a whole number
  d: {shape: N}
#            ^ must be a list such as `[B, N]`
  e: {shape: [100000, 100000, N]}
#            ^ 80,000,000,000 elements, past the limit
  f: {shape: [a]}
#             ^ `a` is a tensor
---
name: too many cases
#< 2,000,000 cases, past the limit of 1,000,000
op: torch.abs
dims: {A: [1..1000], B: [1..1000], C: [1, 2]}
---
name: too large a budget
op: torch.abs
cases: 1e9
#      ^ limit of 1,000,000
