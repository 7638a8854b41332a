name: aten.neg
op: torch.ops.aten.neg.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, complex64, int64, int32, int8, uint8]
---
name: aten.reciprocal
op: torch.ops.aten.reciprocal.default
extends: ../_tensor.yaml
---
name: aten.add.Tensor
op: torch.ops.aten.add.Tensor
extends: _binary.yaml
kwargs:
  alpha: {one_of: [1, 3]}
---
name: aten.add.Scalar
op: torch.ops.aten.add.Scalar
extends: _scalar.yaml
kwargs:
  alpha: {one_of: [1, 3]}
---
name: aten.sub.Tensor
op: torch.ops.aten.sub.Tensor
extends: _binary.yaml
dtype: [float32, float64, float16, bfloat16, complex64, int64, int32, int8, uint8]
kwargs:
  alpha: {one_of: [1, 3]}
---
name: aten.sub.Scalar
op: torch.ops.aten.sub.Scalar
extends: _scalar.yaml
dtype: [float32, float64, float16, bfloat16, complex64, int64, int32, int8, uint8]
kwargs:
  alpha: {one_of: [1, 3]}
---
name: aten.mul.Tensor
op: torch.ops.aten.mul.Tensor
extends: _binary.yaml
---
name: aten.mul.Scalar
op: torch.ops.aten.mul.Scalar
extends: _scalar.yaml
