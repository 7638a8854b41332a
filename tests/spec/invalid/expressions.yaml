name: unreadable expressions
op: torch.abs
dims: {N: 1..8}
where:
  - N = 3
#   ^ write `==`
  - N > 1 && N < 4
#   ^ write `and`
  - N ^ 2 < 9
#   ^ `**` for a power
  - N > 1, N < 4
#   ^ is several expressions
  - x.shape[0] > 1
#   ^ no attributes or methods
  - __import__("os")
#   ^ there is no function
  - mim(N, 3) > 1
#   ^ did you mean `min`?
  - 9 ** 9 ** 9 > 1
#   ^ limit of 1024 bits
  - N < 9 ** 9 ** 9
#   ^ limit of 1024 bits
  - special in values
#   ^ only in the `when`
---
name: comparisons that could never hold
op: torch.abs
skip:
  - {reason: r, when: dtype == "flot16"}
#                     ^ did you mean `float16`?
  - {reason: r, when: device == cdua}
#                     ^ did you mean `cuda`?
  - {reason: r, when: backend != "onnx_runtime"}
#                     ^ did you mean `onnxruntime`?
  - {reason: r, when: '"specail" in values'}
#                     ^ did you mean `special`?
  - {reason: r, when: layout == "strided"}
#                     ^ `layout` is a set
  - {reason: r, when: '"bf16" in dtype'}
#                     ^ no dtype's own name holds `bf16`
xfail: {when: dtype == half}
#      ^ needs `reason`
---
name: split at commas
op: torch.abs
dims: {N: 1..8}
inputs:
  x: {shape: [max(N, 2)]}
#             ^ YAML splits text at its commas; put the expression in quotes
  k: {expr: min(N, 4)}
#           ^ `min(N` is cut short
where: [N in (1, 2)]
#       ^ YAML splits
skip: {reason: slow, sadly}
#                    ^ `sadly` has no value
---
name: no space after a colon
op: torch.abs
dims: {N:8}
#      ^ put a space after the colon
inputs:
  x: {shape: [N]}
