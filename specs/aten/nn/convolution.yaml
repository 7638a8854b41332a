name: aten.convolution
op: torch.ops.aten.convolution.default
extends: _convolution.yaml
dtype: [float32, float64, float16, bfloat16, int64]
inputs:
  x: {shape: [B, Groups * In, W]}
  weight: {shape: [Groups * Out, In, K]}
  bias: {one_of: [{shape: [Groups * Out]}, null]}
  stride: [Stride]
  padding: [Pad]
  dilation: [Dilation]
  transposed: false
  output_padding: [0]
  groups: Groups
variants:
  - name: 1d
  - name: 2d
    dims: {H: 2..9}
    inputs:
      x: {shape: [B, Groups * In, H, W]}
      weight: {shape: [Groups * Out, In, 2, K]}
      stride: [1, Stride]
      padding: [1, Pad]
      dilation: [1, Dilation]
      output_padding: [0, 0]
  - name: 3d
    inputs:
      x: {shape: [B, Groups * In, 3, W, W]}
      weight: {shape: [Groups * Out, In, 2, K, K]}
      stride: [1, Stride, Stride]
      padding: [0, Pad, Pad]
      dilation: [1, Dilation, Dilation]
      output_padding: [0, 0, 0]
  - name: transposed
    dims: {H: 1..6, Extra: 0..2}
    where: [Extra < Stride, (W - 1) * Stride + Dilation * (K - 1) >= 2 * Pad]
    inputs:
      x: {shape: [B, Groups * In, H, W]}
      weight: {shape: [Groups * In, Out, 2, K]}
      stride: [2, Stride]
      padding: [0, Pad]
      dilation: [1, Dilation]
      transposed: true
      output_padding: [0, Extra]
xfail:
  - when: backend == "eager" and device == "cpu" and transposed and dtype == "float16" and "large" in values
    reason: products overflow in float16 before they are added, so 300 * 300 - 300 * 300 is NaN
    strict: false
---
name: aten.convolution_backward
op: torch.ops.aten.convolution_backward.default
extends: _convolution.yaml
dims: {H: 2..9}
inputs:
  grad_output: {shape: [B, Groups * Out, H - 1, (W + 2 * Pad - Dilation * (K - 1) - 1) // Stride + 1]}
  x: {shape: [B, Groups * In, H, W]}
  weight: {shape: [Groups * Out, In, 2, K]}
  bias_sizes: [{expr: Groups * Out}]
  stride: [1, Stride]
  padding: [0, Pad]
  dilation: [1, Dilation]
  transposed: false
  output_padding: [0, 0]
  groups: Groups
  output_mask: [true, true, true]
variants:
  - name: all_gradients
  - name: input_gradient  # Kernels differ in what they return for a gradient that nobody asked for.
    inputs: {bias_sizes: null, output_mask: [true, false, false]}
    outputs: [{max_rank: 4}, ignore, ignore]
xfail:
  - when: backend == "eager" and device == "cpu" and dtype == "float16" and "large" in values
    reason: the input's gradient is a transposed convolution, whose products overflow in float16
    strict: false
---
name: aten.col2im
op: torch.ops.aten.col2im.default
extends: ../_floats.yaml
dtype: [float32, float64, float16, bfloat16, complex64]
dims:
  Batch: {rank: 0..1, size: 0..2}
  C: 1..3
  H: 2..6
  W: 1..9
  K: 1..3
  Stride: 1..3
  Pad: 0..2
  Dilation: 1..2
where: W + 2 * Pad > Dilation * (K - 1)
inputs:
  columns: {shape: [Batch..., C * 2 * K, (H - 1) * ((W + 2 * Pad - Dilation * (K - 1) - 1) // Stride + 1)]}
  output_size: [H, W]
  kernel_size: [2, K]
  dilation: [1, Dilation]
  padding: [0, Pad]
  stride: [1, Stride]
