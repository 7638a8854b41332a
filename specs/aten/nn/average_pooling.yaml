name: aten.avg_pool1d
op: torch.ops.aten.avg_pool1d.default
extends: _window.yaml
dtype: [float32, float64, float16, bfloat16, int64]
inputs:
  x: {shape: [Batch..., C, W]}
  kernel_size: [K]
  stride: {one_of: [[Stride], []]}
  padding: [Pad]
  ceil_mode: {one_of: [false, true]}
  count_include_pad: {one_of: [true, false]}
---
name: aten.avg_pool2d
op: torch.ops.aten.avg_pool2d.default
extends: _window.yaml
dtype: [float32, float64, float16, bfloat16, int64]
dims: {H: 2..7}
inputs:
  x: {shape: [Batch..., C, H, W]}
  kernel_size: [2, K]
  stride: [2, Stride]
  padding: [1, Pad]
  ceil_mode: {one_of: [false, true]}
  count_include_pad: {one_of: [true, false]}
  divisor_override: {one_of: [null, 3]}
---
name: aten.avg_pool3d
op: torch.ops.aten.avg_pool3d.default
extends: _window.yaml
dtype: [float32, float64, int64]
dims: {D: 2..4, H: 3..5}
where: [2 * Pad <= K, K <= W]
inputs:
  x: {shape: [Batch..., C, D, H, W]}
  kernel_size: [2, 3, K]
  stride: [1, 2, Stride]
  padding: [0, 1, Pad]
  ceil_mode: {one_of: [false, true]}
  count_include_pad: {one_of: [true, false]}
  divisor_override: {one_of: [null, 3]}
---
name: aten.avg_pool2d_backward
op: torch.ops.aten.avg_pool2d_backward.default
extends: _window.yaml
dims: {H: 2..7}
inputs:
  grad_output: {shape: [Batch..., C, H // 2, (W + 2 * Pad - K) // Stride + 1]}
  x: {shape: [Batch..., C, H, W]}
  kernel_size: [2, K]
  stride: [2, Stride]
  padding: [0, Pad]
  ceil_mode: false
  count_include_pad: {one_of: [true, false]}
  divisor_override: {one_of: [null, 3]}
---
name: aten.adaptive_avg_pool1d
op: torch.ops.aten.adaptive_avg_pool1d.default
extends: _image.yaml
dims: {OutW: 1..14}
inputs:
  x: {shape: [Batch..., C, W]}
  output_size: [OutW]
---
name: aten._adaptive_avg_pool2d
op: torch.ops.aten._adaptive_avg_pool2d.default
extends: _image.yaml
dims: {H: 1..7, OutH: 1..8, OutW: 1..14}
inputs:
  x: {shape: [Batch..., C, H, W]}
  output_size: [OutH, OutW]
---
name: aten._adaptive_avg_pool3d
op: torch.ops.aten._adaptive_avg_pool3d.default
extends: _image.yaml
dims: {D: 1..4, H: 1..5, OutD: 1..3, OutH: 1..6, OutW: 1..7}
inputs:
  x: {shape: [Batch..., C, D, H, W]}
  output_size: [OutD, OutH, OutW]
xfail:
  - when: backend == "eager" and device == "cpu" and dtype in ("float16", "bfloat16")
    reason: it adds in 16 bits, so the mean of 144 times 5.3 is 5.0 in bfloat16
    strict: false
---
name: aten._adaptive_avg_pool2d_backward
op: torch.ops.aten._adaptive_avg_pool2d_backward.default
extends: _image.yaml
dims: {H: 1..7, OutH: 1..8, OutW: 1..14}
inputs:
  grad_output: {shape: [Batch..., C, OutH, OutW]}
  x: {shape: [Batch..., C, H, W]}
