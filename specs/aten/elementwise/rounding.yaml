name: aten.ceil
op: torch.ops.aten.ceil.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
---
name: aten.floor
op: torch.ops.aten.floor.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
---
name: aten.round
op: torch.ops.aten.round.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
---
name: aten.trunc
op: torch.ops.aten.trunc.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
---
name: aten.sign
op: torch.ops.aten.sign.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8, bool]
---
name: aten.abs
op: torch.ops.aten.abs.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, complex64, int64, int32, int8, uint8]
---
name: aten.clamp
op: torch.ops.aten.clamp.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
variants:
  - {name: both, inputs: {min: 0, max: 2}}
  - {name: lower, inputs: {min: -0.5, max: null}}
  - {name: upper, inputs: {min: null, max: 1}}
  - {name: crossed, inputs: {min: 2, max: 1}}
---
name: aten.clamp.Tensor
op: torch.ops.aten.clamp.Tensor
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
let:
  low: {shape: [S...], broadcast: true}
  high: {shape: [S...], broadcast: true}
variants:
  - {name: both, inputs: {min: low, max: high}}
  - {name: lower, inputs: {min: low, max: null}}
  - {name: upper, inputs: {min: null, max: high}}
