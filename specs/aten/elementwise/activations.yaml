name: aten.relu
op: torch.ops.aten.relu.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
---
name: aten.sigmoid
op: torch.ops.aten.sigmoid.default
extends: ../_tensor.yaml
xfail:
  - when: backend == "eager" and device == "cpu" and dtype == "complex64" and "large" in values
    reason: exp(-x) overflows, so sigmoid(-100+1j) is NaN, not 0
    strict: false
---
name: aten.gelu
op: torch.ops.aten.gelu.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16]
kwargs:
  approximate: {one_of: [none, tanh]}
xfail:
  - when: backend == "eager" and device == "cpu"
      and approximate == "none" and dtype != "float16" and "special" in values
    reason: the vectorised kernel gives NaN for gelu(inf)
    strict: false
---
name: aten.elu
op: torch.ops.aten.elu.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16]
variants:
  - name: defaults
  - {name: scaled, inputs: {alpha: 1.5, scale: 0.75, input_scale: 2}}
---
name: aten.leaky_relu
op: torch.ops.aten.leaky_relu.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16]
variants:
  - name: defaults
  - {name: slope, inputs: {negative_slope: {one_of: [0.25, -2]}}}
---
name: aten.hardtanh
op: torch.ops.aten.hardtanh.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
variants:
  - {name: defaults, dtype: [float32, float64, float16, bfloat16, int64, int32, int8]}
  - {name: relu6, inputs: {min_val: 0, max_val: 6}}
