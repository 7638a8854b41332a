# Each device draws its own numbers, so these are held to their distributions.
name: aten.rand
op: torch.ops.aten.rand.default
extends: _sized.yaml
dtype: [float32, float64, float16, bfloat16]
reference: none
check: checks.py:is_uniform
variants:
  - name: any_shape
  - {name: many, dims: {S: {rank: 2, size: 60..70}}}
---
name: aten.randn
op: torch.ops.aten.randn.default
extends: _sized.yaml
dtype: [float32, float64, float16, bfloat16, complex64]
reference: none
check: checks.py:is_normal
variants:
  - name: any_shape
  - {name: many, dims: {S: {rank: 2, size: 60..70}}}
---
name: aten.randperm
op: torch.ops.aten.randperm.default
extends: _factory.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
reference: none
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
  - {name: train, reference: none, check: checks.py:is_dropout, inputs: {p: {one_of: [0.25, 0.5]}, train: true}}
