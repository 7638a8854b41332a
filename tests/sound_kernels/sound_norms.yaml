name: layer_norm_welford
op: sound_norms.py:layer_norm_welford
reference: sound_norms.py:ref_layer_norm
dims: {B: 1..32, N: 8..512}
inputs:
  x: {shape: [B, N]}
  weight: {shape: [N]}
  bias: {shape: [N]}
kwargs: {eps: 1.0e-5}
dtype: [bfloat16, float16, float32]
---
name: layer_norm_two_pass
op: sound_norms.py:layer_norm_two_pass
reference: sound_norms.py:ref_layer_norm
dims: {B: 1..32, N: 8..512}
inputs:
  x: {shape: [B, N]}
  weight: {shape: [N]}
  bias: {shape: [N]}
kwargs: {eps: 1.0e-5}
dtype: [bfloat16, float16]
grad: true
---
name: rms_norm_with_backward
op: sound_norms.py:rms_norm_with_backward
reference: sound_norms.py:ref_rms_norm
dims: {B: 1..32, N: 8..512}
inputs:
  x: {shape: [B, N]}
  weight: {shape: [N]}
kwargs: {eps: 1.0e-5}
dtype: [bfloat16, float16]
grad: true
---
name: rms_norm_llama
op: sound_norms.py:rms_norm_llama
reference: sound_norms.py:ref_rms_norm
dims: {B: 1..32, N: 8..512}
inputs:
  x: {shape: [B, N]}
  weight: {shape: [N]}
kwargs: {eps: 1.0e-5}
dtype: [bfloat16, float16]
grad: true
---
name: add_rms_norm
op: sound_norms.py:add_rms_norm
reference: sound_norms.py:ref_add_rms_norm
dims: {B: 1..32, N: 8..512}
inputs:
  x: {shape: [B, N]}
  residual: {shape: [B, N]}
  weight: {shape: [N]}
kwargs: {eps: 1.0e-5}
dtype: [bfloat16, float16]
---
name: group_norm_two_pass
op: sound_norms.py:group_norm_two_pass
reference: sound_norms.py:ref_group_norm
dims: {B: 1..4, C: 1..8, L: 8..128}
inputs:
  x: {shape: [B, 4 * C, L]}
  weight: {shape: [4 * C]}
  bias: {shape: [4 * C]}
kwargs: {groups: 4, eps: 1.0e-5}
dtype: [bfloat16, float16]
grad: true
---
name: l2_normalize_reciprocal
op: sound_norms.py:l2_normalize_reciprocal
reference: sound_norms.py:ref_normalize
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
dtype: [bfloat16, float16]
---
name: stepwise_rms_norm
op: sound_norms.py:stepwise_rms_norm
reference: sound_norms.py:ref_rms_norm
dims: {B: 1..32, N: 8..512}
inputs:
  x: {shape: [B, N]}
  weight: {shape: [N]}
kwargs: {eps: 1.0e-5}
dtype: [bfloat16]
grad: true
---
name: stepwise_layer_norm
op: sound_norms.py:stepwise_layer_norm
reference: sound_norms.py:ref_layer_norm
dims: {B: 1..32, N: 8..512}
inputs:
  x: {shape: [B, N]}
  weight: {shape: [N]}
  bias: {shape: [N]}
kwargs: {eps: 1.0e-5}
dtype: [bfloat16]
---
name: stepwise_l2_normalize
op: sound_norms.py:stepwise_l2_normalize
reference: sound_norms.py:ref_normalize
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
dtype: [bfloat16]
grad: true
