name: aten.eq.Tensor
op: torch.ops.aten.eq.Tensor
extends: _binary.yaml
---
name: aten.eq.Scalar
op: torch.ops.aten.eq.Scalar
extends: _scalar.yaml
---
name: aten.ne.Tensor
op: torch.ops.aten.ne.Tensor
extends: _binary.yaml
---
name: aten.ne.Scalar
op: torch.ops.aten.ne.Scalar
extends: _scalar.yaml
---
name: aten.lt.Tensor
op: torch.ops.aten.lt.Tensor
extends: _binary.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8, bool]
---
name: aten.lt.Scalar
op: torch.ops.aten.lt.Scalar
extends: _scalar.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8, bool]
---
name: aten.le.Tensor
op: torch.ops.aten.le.Tensor
extends: _binary.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8, bool]
---
name: aten.le.Scalar
op: torch.ops.aten.le.Scalar
extends: _scalar.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8, bool]
---
name: aten.gt.Tensor
op: torch.ops.aten.gt.Tensor
extends: _binary.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8, bool]
---
name: aten.gt.Scalar
op: torch.ops.aten.gt.Scalar
extends: _scalar.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8, bool]
---
name: aten.ge.Tensor
op: torch.ops.aten.ge.Tensor
extends: _binary.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8, bool]
---
name: aten.ge.Scalar
op: torch.ops.aten.ge.Scalar
extends: _scalar.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8, bool]
---
name: aten.maximum
op: torch.ops.aten.maximum.default
extends: _binary.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8, bool]
---
name: aten.minimum
op: torch.ops.aten.minimum.default
extends: _binary.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8, bool]
---
name: aten.isnan
op: torch.ops.aten.isnan.default
extends: ../_tensor.yaml
---
name: aten.isinf
op: torch.ops.aten.isinf.default
extends: ../_tensor.yaml
