name: lora_backward_unscaled_down.good
op: lora_backward_unscaled_down.py:good
reference: lora_backward_unscaled_down.py:reference
dims: {B: 1..16, N: 1..64, R: 1..8}
init: {features: N, rank: R, alpha: 8}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float16, bfloat16]
grad: true
---
name: lora_backward_unscaled_down.bad
op: lora_backward_unscaled_down.py:bad
reference: lora_backward_unscaled_down.py:reference
dims: {B: 1..16, N: 1..64, R: 1..8}
init: {features: N, rank: R, alpha: 8}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float16, bfloat16]
grad: true
