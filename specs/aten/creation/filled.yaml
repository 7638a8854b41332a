name: aten.full
op: torch.ops.aten.full.default
extends: _sized.yaml
inputs:
  fill_value: {one_of: [0, 1, 2.7]}
---
name: aten.full_like
op: torch.ops.aten.full_like.default
extends: ../_tensor.yaml
inputs:
  fill_value: {one_of: [0, 2.7]}
kwargs:
  dtype: {one_of: [null, torch.int32]}
---
name: aten.fill.Scalar
op: torch.ops.aten.fill.Scalar
extends: ../_tensor.yaml
inputs:
  value: {one_of: [0, 1, 2.7]}
---
name: aten.scalar_tensor
op: torch.ops.aten.scalar_tensor.default
extends: _factory.yaml
inputs:
  value: {one_of: [0, true, 100, 2.7]}
---
name: aten.arange.start_step
op: torch.ops.aten.arange.start_step
extends: _factory.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
dims: {Start: 0..20, Length: 0..100, Step: 1..7}
variants:
  - {name: up, inputs: {start: Start, end: {expr: Start + Length}, step: Step}}
  - {name: down, inputs: {start: {expr: Start + Length}, end: Start, step: {expr: -Step}}}
  - {name: fractions, dtype: [float32, float64, float16, bfloat16], inputs: {start: -1.5, end: Length, step: 0.3}}
