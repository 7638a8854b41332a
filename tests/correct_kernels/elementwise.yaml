name: elementwise.relu
op: torch.relu
reference: formulas.py:relu
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float16, bfloat16, float64]
grad: true
---
name: elementwise.hardtanh
op: torch.nn.functional.hardtanh
reference: formulas.py:hardtanh
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
  low: -1.0
  high: 1.0
dtype: [float32, float16, bfloat16, float64]
grad: true
---
name: elementwise.hardswish
op: torch.nn.functional.hardswish
reference: formulas.py:hardswish
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float16, bfloat16, float64]
grad: true
---
name: elementwise.abs_formula
op: formulas.py:absolute
reference: torch.abs
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float16, bfloat16, float64]
grad: true
---
name: elementwise.gelu
op: torch.nn.functional.gelu
reference: formulas.py:gelu
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float16, bfloat16, float64]
grad: true
---
name: elementwise.gelu_refs
op: torch._refs.nn.functional:gelu
reference: torch.nn.functional.gelu
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float16, bfloat16, float64]
---
name: elementwise.silu_decomposition
op: torch._decomp.decompositions:silu
reference: formulas.py:silu_float
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float16, bfloat16]
---
name: elementwise.mish
op: torch.nn.functional.mish
reference: formulas.py:mish
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float16, bfloat16, float64]
grad: true
---
name: elementwise.erfinv
op: torch.special.erfinv
reference: with_scipy.py:erfinv
requires: [scipy]
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N], range: [-0.99, 0.99]}
dtype: [float32, float16, bfloat16, float64]
---
name: elementwise.gammaln
op: torch.special.gammaln
reference: with_scipy.py:gammaln
requires: [scipy]
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N], domain: positive}
dtype: [float32, float16, bfloat16, float64]
---
name: elementwise.log_ndtr
op: torch.special.log_ndtr
reference: with_scipy.py:log_ndtr
requires: [scipy]
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float64]
---
name: elementwise.i0e
op: torch.special.i0e
reference: with_scipy.py:i0e
requires: [scipy]
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float16, bfloat16, float64]
---
name: elementwise.expit_scipy
op: with_scipy.py:native_expit
reference: torch.sigmoid
requires: [scipy]
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float64]
