name: aten.max_pool2d_with_indices
op: torch.ops.aten.max_pool2d_with_indices.default
extends: _window.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
values: all
dims: {H: 3..7}
inputs:
  x: {shape: [Batch..., C, H, W]}
  kernel_size: [2, K]
  stride: {one_of: [[1, Stride], []]}
  padding: [0, Pad]
  dilation: {one_of: [[1, 1], [2, 1]]}
  ceil_mode: {one_of: [false, true]}
---
name: aten.max_pool3d_with_indices
op: torch.ops.aten.max_pool3d_with_indices.default
extends: _window.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8]
values: all
dims: {D: 3..4, H: 1..5}
inputs:
  x: {shape: [Batch..., C, D, H, W]}
  kernel_size: [2, 3, K]
  stride: [1, 2, Stride]
  padding: [0, 1, Pad]
  dilation: {one_of: [[1, 1, 1], [2, 1, 1]]}
  ceil_mode: {one_of: [false, true]}
---
name: aten.max_pool2d_with_indices_backward
op: torch.ops.aten.max_pool2d_with_indices_backward.default
extends: _window.yaml
dims: {H: 3..7}
inputs:
  grad_output: {shape: [Batch..., C, H - 2, (W + 2 * Pad - K) // Stride + 1]}
  x: {shape: [Batch..., C, H, W]}
  kernel_size: [2, K]
  stride: [1, Stride]
  padding: [0, Pad]
  dilation: [2, 1]
  ceil_mode: false
  indices: {make: forward.py:max_pool2d_indices}
