# Each device and backend draws its own numbers, from a state that tspec may be unable to reset.
# So these are held to their distributions.
name: aten.rand
op: torch.ops.aten.rand.default
extends: _random.yaml
dtype: [float32, float64, float16, bfloat16]
check: checks.py:is_uniform
---
name: aten.randn
op: torch.ops.aten.randn.default
extends: _random.yaml
dtype: [float32, float64, float16, bfloat16, complex64]
check: checks.py:is_normal
---
name: aten.randperm
op: torch.ops.aten.randperm.default
extends: _factory.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
reference: none
guards: {state: false}
check: checks.py:is_permutation
dims: {N: 0..127}
inputs: {n: N}
---
name: aten.native_dropout
op: torch.ops.aten.native_dropout.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16]
variants:
  - {name: eval, inputs: {p: 0.5, train: false}}
  - {name: all_or_nothing, inputs: {p: {one_of: [0.0, 1.0]}, train: true}}
  - name: train
    inputs: {p: {one_of: [0.25, 0.5]}, train: true}
    reference: none
    guards: {state: false}
    check: checks.py:is_dropout
xfail:
  - when: backend == "eager" and device == "cpu" and prod(S) == 0
    reason: the mask of an empty tensor has that tensor's dtype, not bool
    strict: false
