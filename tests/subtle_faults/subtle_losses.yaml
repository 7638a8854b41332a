name: cross_entropy_smoothing
op: subtle_losses.py:cross_entropy_smoothing
reference: subtle_losses.py:ref_smoothed
dims: {B: 1..32, V: 8..512}
inputs:
  logits: {shape: [B, V]}
  target: {shape: [B], index_of: logits, along: 1}
kwargs: {smoothing: 0.1}
dtype: [bfloat16, float16]
grad: true
---
name: cross_entropy_z
op: subtle_losses.py:cross_entropy_z
reference: subtle_losses.py:ref_z_loss
dims: {B: 1..32, V: 8..512}
inputs:
  logits: {shape: [B, V]}
  target: {shape: [B], index_of: logits, along: 1}
kwargs: {z: 1.0e-3}
dtype: [float16, float32]
grad: true
---
name: cross_entropy_padded
op: subtle_losses.py:cross_entropy_padded
reference: subtle_losses.py:ref_ignoring
dims: {B: 64..256, V: 16..128}
inputs:
  logits: {shape: [B, V]}
  target: {shape: [B], index_of: logits, along: 1}
kwargs: {ignore_index: 0}
dtype: [bfloat16, float16]
grad: true
---
name: kl_distillation
op: subtle_losses.py:kl_distillation
reference: subtle_losses.py:ref_kl
dims: {B: 1..32, V: 8..512}
inputs:
  student: {shape: [B, V]}
  teacher: {shape: [B, V]}
dtype: [bfloat16, float16]
