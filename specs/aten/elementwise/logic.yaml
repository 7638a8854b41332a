name: aten.logical_not
op: torch.ops.aten.logical_not.default
extends: ../_tensor.yaml
---
name: aten.logical_and
op: torch.ops.aten.logical_and.default
extends: _binary.yaml
---
name: aten.logical_or
op: torch.ops.aten.logical_or.default
extends: _binary.yaml
---
name: aten.logical_xor
op: torch.ops.aten.logical_xor.default
extends: _binary.yaml
---
name: aten.bitwise_not
op: torch.ops.aten.bitwise_not.default
extends: ../_tensor.yaml
dtype: [int64, int32, int16, int8, uint8, bool]
---
name: aten.bitwise_and.Tensor
op: torch.ops.aten.bitwise_and.Tensor
extends: _bitwise.yaml
---
name: aten.bitwise_or.Tensor
op: torch.ops.aten.bitwise_or.Tensor
extends: _bitwise.yaml
---
name: aten.bitwise_xor.Tensor
op: torch.ops.aten.bitwise_xor.Tensor
extends: _bitwise.yaml
---
name: aten.bitwise_and.Scalar
op: torch.ops.aten.bitwise_and.Scalar
extends: _scalar.yaml
dtype: [int64, int32, int16, int8, uint8, bool]
inputs:
  other: {one_of: [5, -2, true]}
---
name: aten.bitwise_or.Scalar
op: torch.ops.aten.bitwise_or.Scalar
extends: _scalar.yaml
dtype: [int64, int32, int16, int8, uint8, bool]
inputs:
  other: {one_of: [5, -2, true]}
---
name: aten.bitwise_xor.Scalar
op: torch.ops.aten.bitwise_xor.Scalar
extends: _scalar.yaml
dtype: [int64, int32, int16, int8, uint8, bool]
inputs:
  other: {one_of: [5, -2, true]}
---
name: aten.where.self
op: torch.ops.aten.where.self
extends: ../_base.yaml
dims:
  S: {rank: 0..4, size: 0..9}
inputs:
  condition: {shape: [S...], dtype: bool, broadcast: true}
  x: {shape: [S...], broadcast: true}
  y: {shape: [S...], broadcast: true}
