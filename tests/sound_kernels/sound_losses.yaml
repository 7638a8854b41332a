name: cross_entropy_online
op: sound_losses.py:cross_entropy_online
reference: sound_losses.py:ref_cross_entropy
dims: {B: 1..32, V: 8..512}
inputs:
  logits: {shape: [B, V]}
  target: {shape: [B], index_of: logits, along: 1}
dtype: [bfloat16, float16, float32]
---
name: cross_entropy_stored_grad
op: sound_losses.py:cross_entropy_stored_grad
reference: sound_losses.py:ref_smoothed
dims: {B: 1..32, V: 8..512}
inputs:
  logits: {shape: [B, V]}
  target: {shape: [B], index_of: logits, along: 1}
kwargs: {smoothing: 0.1}
dtype: [bfloat16, float16]
grad: true
---
name: cross_entropy_with_z_loss
op: sound_losses.py:cross_entropy_with_z_loss
reference: sound_losses.py:ref_z_loss
dims: {B: 1..32, V: 8..512}
inputs:
  logits: {shape: [B, V]}
  target: {shape: [B], index_of: logits, along: 1}
kwargs: {z: 1.0e-3}
dtype: [bfloat16, float16]
grad: true
---
name: kl_fused
op: sound_losses.py:kl_fused
reference: sound_losses.py:ref_kl
dims: {B: 1..32, V: 8..512}
inputs:
  student: {shape: [B, V]}
  teacher: {shape: [B, V]}
dtype: [bfloat16, float16]
---
name: bce_with_backward
op: sound_losses.py:bce_with_backward
reference: sound_losses.py:ref_bce
dims: {B: 1..32, N: 2..512}
inputs:
  logits: {shape: [B, N]}
  target: {shape: [B, N], range: [0, 1]}
dtype: [bfloat16, float16]
grad: [logits]
---
name: logsumexp_base2
op: sound_losses.py:logsumexp_base2
reference: sound_losses.py:ref_logsumexp
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
dtype: [bfloat16, float16]
grad: true
---
name: stepwise_log_softmax
op: sound_losses.py:stepwise_log_softmax
reference: sound_losses.py:ref_log_softmax
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
dtype: [bfloat16, float16]
grad: true
---
name: stepwise_smoothed_loss
op: sound_losses.py:stepwise_smoothed_loss
reference: sound_losses.py:ref_smoothed
dims: {B: 1..32, V: 8..512}
inputs:
  logits: {shape: [B, V]}
  target: {shape: [B], index_of: logits, along: 1}
kwargs: {smoothing: 0.1}
dtype: [bfloat16, float16]
grad: true
---
name: stepwise_huber
op: sound_losses.py:stepwise_huber
reference: sound_losses.py:ref_huber
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
  y: {shape: [B, N]}
dtype: [bfloat16, float16]
---
name: stepwise_mse
op: sound_losses.py:stepwise_mse
reference: sound_losses.py:ref_mse
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
  y: {shape: [B, N]}
dtype: [bfloat16]
grad: true
