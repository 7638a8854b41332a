name: layer_norm_rowwise
op: subtle_norms.py:layer_norm_rowwise
reference: subtle_norms.py:ref_layer_norm
dims: {B: 1..32, N: 64..384}
inputs:
  x: {shape: [B, N]}
  weight: {shape: [N]}
  bias: {shape: [N]}
kwargs: {eps: 1.0e-5}
dtype: [bfloat16, float16]
grad: true
---
name: rms_norm_rowwise
op: subtle_norms.py:rms_norm_rowwise
reference: subtle_norms.py:ref_rms_norm
dims: {B: 1..32, N: 8..512}
inputs:
  x: {shape: [B, N]}
  weight: {shape: [N]}
kwargs: {eps: 1.0e-5}
dtype: [bfloat16, float16]
grad: true
---
name: rms_norm_lanes
op: subtle_norms.py:rms_norm_lanes
reference: subtle_norms.py:ref_rms_norm
dims: {B: 1..32, N: 256..512}
inputs:
  x: {shape: [B, N]}
  weight: {shape: [N]}
kwargs: {eps: 1.0e-5}
dtype: [bfloat16]
---
name: layer_norm_trainable
op: subtle_norms.py:layer_norm_trainable
reference: subtle_norms.py:ref_layer_norm
dims: {B: 1..32, N: 128..512}
inputs:
  x: {shape: [B, N]}
  weight: {shape: [N]}
  bias: {shape: [N]}
kwargs: {eps: 1.0e-5}
dtype: [bfloat16, float16]
grad: true
---
name: group_norm_channels
op: subtle_norms.py:group_norm_channels
reference: subtle_norms.py:ref_group_norm
dims: {B: 1..4, C: 1..8, L: 8..128}
inputs:
  x: {shape: [B, 4 * C, L]}
  weight: {shape: [4 * C]}
  bias: {shape: [4 * C]}
kwargs: {groups: 4, eps: 1.0e-5}
dtype: [bfloat16, float16]
---
name: batch_norm_running
op: subtle_norms.py:batch_norm_running
reference: subtle_norms.py:ref_running_var
dims: {B: 32..256, C: 1..64}
inputs:
  x: {shape: [B, C]}
  running: {shape: [C], domain: positive}
kwargs: {momentum: 0.1}
dtype: [float32, float16]
