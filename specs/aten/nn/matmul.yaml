name: aten.mm
op: torch.ops.aten.mm.default
extends: ../_floats.yaml
dtype: [float32, float64, float16, bfloat16, complex64, int64, int32, int8, uint8]
dims: {M: 0..33, K: 0..130, N: 0..33}
inputs:
  a: {shape: [M, K]}
  b: {shape: [K, N]}
---
name: aten.bmm
op: torch.ops.aten.bmm.default
extends: ../_floats.yaml
dtype: [float32, float64, float16, bfloat16, complex64, int64, int32, int8, uint8]
dims: {B: 0..3, M: 0..17, K: 0..70, N: 0..17}
inputs:
  a: {shape: [B, M, K]}
  b: {shape: [B, K, N]}
---
name: aten.addmm
op: torch.ops.aten.addmm.default
extends: ../_floats.yaml
dtype: [float32, float64, float16, bfloat16, complex64, int64, int32, int8, uint8]
dims: {M: 0..33, K: 0..130, N: 0..33}
inputs:
  bias: {shape: [M, N], broadcast: true}
  a: {shape: [M, K]}
  b: {shape: [K, N]}
variants:
  - name: defaults
  - {name: scaled, kwargs: {beta: 2, alpha: 3}}
  - {name: bias_ignored, inputs: {bias: {values: all}}, kwargs: {beta: 0}}  # Even where it holds NaN.
