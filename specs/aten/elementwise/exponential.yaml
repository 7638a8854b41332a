name: aten.exp
op: torch.ops.aten.exp.default
extends: ../_tensor.yaml
---
name: aten.expm1
op: torch.ops.aten.expm1.default
extends: ../_tensor.yaml
---
name: aten.log
op: torch.ops.aten.log.default
extends: ../_tensor.yaml
---
name: aten.log2
op: torch.ops.aten.log2.default
extends: ../_tensor.yaml
---
name: aten.log10
op: torch.ops.aten.log10.default
extends: ../_tensor.yaml
---
name: aten.log1p
op: torch.ops.aten.log1p.default
extends: ../_tensor.yaml
---
name: aten.sqrt
op: torch.ops.aten.sqrt.default
extends: ../_tensor.yaml
---
name: aten.rsqrt
op: torch.ops.aten.rsqrt.default
extends: ../_tensor.yaml
---
name: aten.erf
op: torch.ops.aten.erf.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8, bool]
xfail:
  - when: backend == "eager" and device == "cpu" and dtype == "bfloat16" and "tiny" in values
    reason: the vectorised kernel gives 0 for erf(1.6e-7)
    strict: false
  - when: backend == "eager" and device == "cpu" and dtype == "bfloat16" and "tiny" not in values and prod(S) > 1000
    reason: the same fault, where one of thousands of draws happens to be as small
    strict: false
---
name: aten.pow.Tensor_Tensor
op: torch.ops.aten.pow.Tensor_Tensor
extends: _binary.yaml
variants:
  - {name: floats, dtype: [float32, float64, float16, bfloat16, complex64]}
  - {name: integers, dtype: [int64, int32, int8, uint8], inputs: {y: {range: 0..7}}}
---
name: aten.pow.Tensor_Scalar
op: torch.ops.aten.pow.Tensor_Scalar
extends: ../_tensor.yaml
variants:  # Kernels have a path of their own for most of these exponents.
  - name: whole
    dtype: [float32, float64, float16, bfloat16, complex64, int64, int32, int8, uint8]
    inputs: {exponent: {one_of: [0, 1, 2, 3]}}
  - name: other
    dtype: [float32, float64, float16, bfloat16, complex64]
    inputs: {exponent: {one_of: [-2, -1, -0.5, 0.5, 1.75]}}
xfail:
  - when: backend == "eager" and device == "cpu" and dtype == "float16" and abs(exponent) == 0.5 and "special" in values
    reason: (-inf) ** 0.5 is inf in float16, as in C, but NaN in float64, which takes a square root
    strict: false
---
name: aten.pow.Scalar
op: torch.ops.aten.pow.Scalar
extends: ../_base.yaml
dtype: [float32, float64, float16, bfloat16, complex64, int64, int32, int8, uint8]
dims:
  S: {rank: 0..4, size: 0..9}
inputs:
  base: {one_of: [1, 2, 0.5]}
  exponent: {shape: [S...]}
