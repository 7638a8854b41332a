name: aten.div.Tensor
op: torch.ops.aten.div.Tensor
extends: _binary.yaml
---
name: aten.div.Scalar
op: torch.ops.aten.div.Scalar
extends: _scalar.yaml
---
name: aten.div.Tensor_mode
op: torch.ops.aten.div.Tensor_mode
extends: _division.yaml
kwargs:
  rounding_mode: {one_of: [null, trunc, floor]}
---
name: aten.div.Scalar_mode
op: torch.ops.aten.div.Scalar_mode
extends: _scalar.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
inputs:
  other: {one_of: [3, -0.5]}
kwargs:
  rounding_mode: {one_of: [null, trunc, floor]}
---
name: aten.fmod.Tensor
op: torch.ops.aten.fmod.Tensor
extends: _division.yaml
---
name: aten.fmod.Scalar
op: torch.ops.aten.fmod.Scalar
extends: _scalar.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
inputs:
  other: {one_of: [3, -2, 0.75]}
---
name: aten.remainder.Tensor
op: torch.ops.aten.remainder.Tensor
extends: _division.yaml
---
name: aten.remainder.Scalar
op: torch.ops.aten.remainder.Scalar
extends: _scalar.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
inputs:
  other: {one_of: [3, -2, 0.75]}
