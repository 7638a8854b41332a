name: images.conv2d
op: torch.nn.functional.conv2d
reference: formulas.py:conv2d
dims: {B: 1..2, C: 1..8, O: 1..8, H: 3..16, W: 3..16, K: [1, 3]}
inputs:
  x: {shape: [B, C, H, W]}
  weight: {shape: [O, C, K, K]}
  bias: {shape: [O]}
kwargs: {stride: {one_of: [1, 2]}, padding: 1}
dtype: [float32, float16, bfloat16, float64]
grad: true
---
name: images.conv2d_formula
op: formulas.py:conv2d
reference: torch.nn.functional.conv2d
dims: {B: 1..2, C: 1..16, O: 1..8, H: 3..16, W: 3..16}
inputs:
  x: {shape: [B, C, H, W]}
  weight: {shape: [O, C, 3, 3]}
  bias: {shape: [O]}
kwargs: {stride: 1, padding: 1}
dtype: [float32, float16, bfloat16, float64]
---
name: images.conv_transpose1d
op: torch.nn.functional.conv_transpose1d
reference: formulas.py:conv_transpose1d
dims: {B: 1..2, C: 1..8, O: 1..8, L: 1..64, K: 1..5}
inputs:
  x: {shape: [B, C, L]}
  weight: {shape: [C, O, K]}
kwargs: {stride: {one_of: [1, 2]}}
dtype: [float32, float64, complex64]
grad: true
---
name: images.max_pool2d
op: torch.nn.functional.max_pool2d
reference: formulas.py:max_pool2d
dims: {B: 1..2, C: 1..4, H: 3..24, W: 3..24}
inputs:
  x: {shape: [B, C, H, W]}
  size: {one_of: [2, 3]}
dtype: [float32, float16, bfloat16, float64]
grad: true
---
name: images.avg_pool2d
op: torch.nn.functional.avg_pool2d
reference: formulas.py:avg_pool2d
dims: {B: 1..2, C: 1..4, H: 3..24, W: 3..24}
inputs:
  x: {shape: [B, C, H, W]}
  size: 3
  stride: {one_of: [1, 2]}
dtype: [float32, float16, bfloat16, float64]
grad: true
---
name: images.bilinear
op: torch.nn.functional.interpolate
reference: with_scipy.py:bilinear
requires: [scipy]
dims: {B: 1..2, C: 1..3, H: 2..24, W: 2..24, P: 2..40, Q: 2..40}
inputs:
  x: {shape: [B, C, H, W]}
kwargs: {size: [P, Q], mode: bilinear, align_corners: false}
dtype: [float32, float16, bfloat16, float64]
---
name: images.grid_sample
op: torch.nn.functional.grid_sample
reference: with_scipy.py:grid_sample
requires: [scipy]
dims: {C: 1..3, H: 2..24, W: 2..24, P: 1..16, Q: 1..16}
inputs:
  x: {shape: [1, C, H, W]}
  grid: {shape: [1, P, Q, 2], range: [-1, 1]}
kwargs: {align_corners: true}
dtype: [float32, float64]
