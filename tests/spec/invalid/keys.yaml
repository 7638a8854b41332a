# Under each mistake, `^` marks its column (`#<` is column 1), followed by what the message must say.
name: misspelt keys do not cause more messages
opp: torch.abs
#< unknown key `opp`; did you mean `op`?
dim: {N: 8}
#< did you mean `dims`?
inputs:
  x: {shap: [N]}
#     ^ did you mean `shape`?
  y: {shape: [N], min: 0}
#                 ^ did you mean `range`?
atol: 1e-3
#< did you mean `tolerance`?
---
name: a key of the spec inside an argument
op: torch.abs
inputs:
  x: {shape: [4], grad: true}
#                 ^ it is a key of the spec itself
---
name: duplicate keys
op: torch.abs
op: torch.neg
#< duplicate key `op`, first on line 22
inputs:
  x: {shape: [4], shape: [5]}
#                 ^ duplicate key `shape`
---
name: duplicate keys
#     ^ duplicate spec name `duplicate keys`
op: torch.abs
---
name: no op
#< `op` is missing
inputs: {x: 1}
---
- op: torch.abs
#< must be a spec: a mapping
---
name: wrong types
op: torch.abs
inputs: [x]
#       ^ `inputs` must be a mapping of names to arguments
cases: 0
#      ^ a whole number, 1 or more
seed: "3"
#     ^ not the quoted text `3`
timeout: .nan
#        ^ must be a finite number
allow_tf32: yes
#           ^ must be `true` or `false`, not `yes`
version: 2
#        ^ the only version
dtype: []
#      ^ `dtype` is empty
outputs: {max_rank: 1}
#        ^ a list with one entry for each output
---
name: unknown words
op: torch.abs
dtype: [flaot32, fp16, 32]
#       ^ unknown dtype `flaot32`; did you mean `float32`?
#                      ^ unknown dtype `32`
layout: [transpose, {order: [0, 2]}, {order: [0], offset: 1}]
#        ^ did you mean `transposed`?
#                           ^ each dim from 0 to 1 once
#                                    ^ a layout is
values: nans
#       ^ unknown value pattern `nans`
guards: {unwriten: false}
#        ^ did you mean `unwritten`?
module: {mode: training, parameters: kept}
#              ^ did you mean `train`?
#                                    ^ did you mean `keep`?
backend: [onnx, compiled]
#         ^ unknown backend `onnx`
#               ^ did you mean `compile`?
device: [cuad, meta, "cuda:x", gpu, my_chip]
#        ^ did you mean `cuda`?
#              ^ holds no values
#                    ^ is not a device
#                              ^ did you mean `cuda`?
---
name: tolerances
op: torch.abs
tolerance: {rtoll: 1e-3, atol: -1}
#           ^ did you mean `rtol`?
#                              ^ a number, 0 or more
outputs:
  - tolerance: exactly
#              ^ did you mean `exact`?
  - tolerance: {fp16: 1e-2, half: 1e-3, rtol: 1}
#                           ^ a second tolerance
#                                       ^ move it under a dtype or `default`
  - tolerance: {float16: {ulp: 2}, default: .inf}
#                         ^ did you mean `ulps`?
#                                           ^ finite
  - tolerance: {}
#              ^ is empty
---
name: xfail entries and widened auto
op: torch.abs
tolerance: {auto: true, ulps: 2}
#                       ^ does not go with `auto`
xfail:
  - {reason: r, kind: crashed}
#                     ^ did you mean `crash`?
  - {reason: r, kind: crash, within: 0.1}
#                            ^ `kind` must include `values`
---
name: promises
op: torch.abs
dims: {N: 1..9}
promises:
  - vmpa
#   ^ did you mean `vmap`?
  - {long_dim: N}
#    ^ did you mean `long_dims`?
  - {long_dims: [M]}
#                ^ unknown dim `M`
---
name: a distribution without a reference
op: torch.rand
reference: none
outputs: [{shape: []}]
tolerance: distribution
#          ^ those of a `reference`
