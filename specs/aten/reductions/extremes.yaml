name: aten.amax
op: torch.ops.aten.amax.default
extends: _extreme.yaml
---
name: aten.amin
op: torch.ops.aten.amin.default
extends: _extreme.yaml
---
name: aten.max.dim
op: torch.ops.aten.max.dim
extends: _dim.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8, bool]
---
name: aten.min.dim
op: torch.ops.aten.min.dim
extends: _dim.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8, bool]
---
name: aten.argmax
op: torch.ops.aten.argmax.default
extends: _dim.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
---
name: aten.argmin
op: torch.ops.aten.argmin.default
extends: _dim.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
---
name: aten.argmax.flattened
op: torch.ops.aten.argmax.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
where: prod(S) > 0
---
name: aten.argmin.flattened
op: torch.ops.aten.argmin.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
where: prod(S) > 0
