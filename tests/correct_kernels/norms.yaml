name: norms.layer_norm
op: torch.nn.functional.layer_norm
reference: formulas.py:layer_norm
dims: {B: 1..8, N: 2..1024}
inputs:
  x: {shape: [B, N]}
  shape: [N]
  weight: {shape: [N]}
  bias: {shape: [N]}
kwargs: {eps: 1.0e-5}
dtype: [float32, float16, bfloat16, float64]
grad: true
---
name: norms.layer_norm_formula
op: formulas.py:layer_norm_float
reference: torch.nn.functional.layer_norm
dims: {B: 1..8, N: 2..1024}
inputs:
  x: {shape: [B, N]}
  shape: [N]
  weight: {shape: [N]}
  bias: {shape: [N]}
kwargs: {eps: 1.0e-5}
dtype: [float32, float16, bfloat16]
---
name: norms.layer_norm_refs
op: torch._refs.nn.functional:layer_norm
reference: formulas.py:layer_norm_float
dims: {B: 1..8, N: 2..1024}
inputs:
  x: {shape: [B, N]}
  shape: [N]
  weight: {shape: [N]}
  bias: {shape: [N]}
kwargs: {eps: 1.0e-5}
dtype: [float32, float16, bfloat16]
---
name: norms.rms_norm
op: torch.nn.functional.rms_norm
reference: formulas.py:rms_norm_float
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
  shape: [N]
  weight: {shape: [N]}
kwargs: {eps: 1.0e-6}
dtype: [float32, float16, bfloat16]
grad: true
---
name: norms.rms_norm_formula
op: formulas.py:rms_norm_float
reference: torch.nn.functional.rms_norm
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
  shape: [N]
  weight: {shape: [N]}
kwargs: {eps: 1.0e-6}
dtype: [float32, float16, bfloat16]
---
name: norms.group_norm
op: torch.nn.functional.group_norm
reference: formulas.py:group_norm_float
dims: {B: 1..4, G: 1..4, C: 1..16, H: 2..16, W: 2..16}
where: C % G == 0
inputs:
  x: {shape: [B, C, H, W]}
  groups: G
  weight: {shape: [C]}
  bias: {shape: [C]}
kwargs: {eps: 1.0e-5}
dtype: [float32, float16, bfloat16]
xfail:
  when: '"channels_last" in layout or "transposed" in layout'
  reason: on channels-last input torch takes the variance in one pass, which cancels when the mean is large
  strict: false
---
name: norms.batch_norm_training
op: torch.nn.BatchNorm2d
reference: formulas.py:BatchNorm
dims: {B: 2..4, C: 1..8, H: 2..12, W: 2..12}
init: {num_features: C, track_running_stats: false}
module: {mode: train}
inputs:
  x: {shape: [B, C, H, W]}
dtype: [float32, float16, bfloat16, float64]
grad: true
---
name: norms.var_mean
op: torch.var_mean
reference: with_numpy.py:var_mean
dims: {B: 2..8, N: 2..2048}
inputs:
  x: {shape: [B, N]}
  dim: {dim_of: x}
dtype: [float32, float16, bfloat16, float64]
