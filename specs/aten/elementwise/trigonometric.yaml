name: aten.sin
op: torch.ops.aten.sin.default
extends: ../_tensor.yaml
---
name: aten.cos
op: torch.ops.aten.cos.default
extends: ../_tensor.yaml
---
name: aten.tan
op: torch.ops.aten.tan.default
extends: ../_tensor.yaml
---
name: aten.asin
op: torch.ops.aten.asin.default
extends: _unit_interval.yaml
---
name: aten.acos
op: torch.ops.aten.acos.default
extends: _unit_interval.yaml
---
name: aten.atan
op: torch.ops.aten.atan.default
extends: ../_tensor.yaml
---
name: aten.sinh
op: torch.ops.aten.sinh.default
extends: ../_tensor.yaml
xfail:
  - when: backend == "eager" and device == "cpu" and dtype != "float16" and "large" in values
    reason: the vectorised kernel overflows early, and gives inf for sinh(89) = 2.2e38
    strict: false
---
name: aten.cosh
op: torch.ops.aten.cosh.default
extends: ../_tensor.yaml
xfail:
  - when: backend == "eager" and device == "cpu" and dtype != "float16" and "large" in values
    reason: the vectorised kernel overflows early, and gives inf for cosh(89) = 2.2e38
    strict: false
---
name: aten.tanh
op: torch.ops.aten.tanh.default
extends: ../_tensor.yaml
---
name: aten.asinh
op: torch.ops.aten.asinh.default
extends: ../_tensor.yaml
---
name: aten.acosh
op: torch.ops.aten.acosh.default
extends: ../_tensor.yaml
---
name: aten.atanh
op: torch.ops.aten.atanh.default
extends: _unit_interval.yaml
---
name: aten.atan2
op: torch.ops.aten.atan2.default
extends: _binary.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8, bool]
---
name: aten.atan2.out
op: torch.ops.aten.atan2.out
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16]
inputs:
  y: {shape: [S...], broadcast: true}
kwargs:
  out: {shape: [S...], role: out}
