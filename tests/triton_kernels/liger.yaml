name: rms_norm
op: liger_kernel.transformers.LigerRMSNorm
init: {hidden_size: N, eps: 1e-6, in_place: false}
reference: {op: torch.nn.RMSNorm, init: {normalized_shape: N, eps: 1e-6}}
dims: {B: 1..8, N: 1..512}
inputs:
  x: {shape: [B, N]}
grad: true
cases: 16
---
name: cross_entropy
op: liger_kernel.transformers.functional.liger_cross_entropy
reference: torch.nn.functional.cross_entropy
dims: {B: 1..8, V: 2..512}
inputs:
  logits: {shape: [B, V], role: scratch}  # it leaves their gradient in them
  target: {shape: [B], index_of: logits, along: 1}
grad: true
cases: 16
