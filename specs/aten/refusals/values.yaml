name: aten.refuses.integer_division_by_zero
extends: _refusal.yaml
dtype: [int64, uint8]
raises: {type: RuntimeError, match: ZeroDivisionError}
inputs:
  x: {shape: [2, 3]}
  y: {data: [1, 0, 2]}
skip: [{when: device != "cpu", reason: only the CPU checks the divisor}]
variants:
  - {name: remainder.Tensor, op: torch.ops.aten.remainder.Tensor}
  - {name: fmod.Tensor, op: torch.ops.aten.fmod.Tensor}
  - {name: div.Tensor_mode, op: torch.ops.aten.div.Tensor_mode, kwargs: {rounding_mode: {one_of: [trunc, floor]}}}
---
name: aten.refuses.bad_option
extends: _refusal.yaml
inputs:
  x: {shape: [2, 3]}
variants:
  - {name: clamp, op: torch.ops.aten.clamp.default}
  - {name: gelu, op: torch.ops.aten.gelu.default, kwargs: {approximate: sigmoid}}
  - {name: div.Scalar_mode, op: torch.ops.aten.div.Scalar_mode, inputs: {other: 2}, kwargs: {rounding_mode: ceil}}
---
name: aten.refuses.arange
op: torch.ops.aten.arange.start_step
extends: _refusal.yaml
inputs:
  start: 0
  end: 5
  step: {one_of: [0, -1]}
