name: selection_and_quantisers.amax
op: torch.amax
reference: formulas.py:row_max
dims: {B: 1..8, N: 1..128}
inputs:
  x: {shape: [B, N]}
  dim: {dim_of: x}
dtype: [float32, float16, bfloat16, float64]
grad: true
---
name: selection_and_quantisers.quantile
op: torch.quantile
reference: with_numpy.py:quantile
dims: {B: 1..8, N: 1..512}
inputs:
  x: {shape: [B, N]}
  q: {one_of: [0.5, 0.9]}
  dim: -1
dtype: [float32, float64]
---
name: selection_and_quantisers.greedy_token
op: composed.py:greedy_token
reference: with_numpy.py:greedy_token
dims: {B: 1..16, D: 1..64, V: 2..512}
inputs:
  hidden: {shape: [B, D]}
  weight: {shape: [V, D], range: [-1, 1]}
dtype: [float32, float16, bfloat16, float64]
---
name: selection_and_quantisers.top_scores
op: composed.py:top_scores
reference: with_numpy.py:top_scores
dims: {B: 1..16, D: 1..64, E: 4..64}
inputs:
  hidden: {shape: [B, D]}
  weight: {shape: [E, D], range: [-1, 1]}
  k: {one_of: [1, 4]}
dtype: [float32, float16, bfloat16]
---
name: selection_and_quantisers.nearest_code
op: composed.py:nearest_code
reference: with_numpy.py:nearest_code
dims: {B: 1..32, D: 1..32, V: 2..128}
inputs:
  x: {shape: [B, D]}
  codebook: {shape: [V, D]}
dtype: [float32, float64]
---
name: selection_and_quantisers.fake_quantize
op: torch.fake_quantize_per_tensor_affine
reference: with_numpy.py:fake_quantize
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
  scale: {one_of: [0.1, 0.02]}
  zero_point: 3
  low: -128
  high: 127
dtype: [float32, float16, bfloat16]
---
name: selection_and_quantisers.quantize_rows
op: with_torchao.py:quantize_rows
reference: with_numpy.py:quantize_rows
requires: [torchao]
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
  scale: {shape: [B], dtype: float32, range: [0.01, 0.1]}
dtype: [float32, float16, bfloat16]
---
name: selection_and_quantisers.dequantize_rows
op: with_torchao.py:dequantize_rows
reference: with_numpy.py:dequantize_rows
requires: [torchao]
dims: {B: 1..8, N: 1..2048}
inputs:
  codes: {shape: [B, N], dtype: int8}
  scale: {shape: [B], range: [0.01, 0.1]}
  zero_point: {shape: [B], dtype: int32, range: [-128, 127]}
dtype: [float32, float16, bfloat16]
---
name: selection_and_quantisers.quantize_float8
op: with_torchao.py:quantize_float8
reference: with_numpy.py:quantize_float8
requires: [torchao]
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
  scale: {shape: [], dtype: float32, range: [0.01, 1]}
dtype: [float32, float16, bfloat16]
