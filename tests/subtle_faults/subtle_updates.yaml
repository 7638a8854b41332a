name: adamw_decoupled
op: subtle_updates.py:adamw_decoupled
reference: subtle_updates.py:ref_adamw
dims: {B: 1..32, N: 2..512, T: 1..8}
inputs:
  p: {shape: [B, N]}
  g: {shape: [B, N]}
  m: {shape: [B, N]}
  v: {shape: [B, N], domain: positive}
  step: T
kwargs: {lr: 0.01, beta1: 0.9, beta2: 0.99, eps: 1.0e-8, decay: 0.1}
dtype: [float16, float32]
---
name: adamw_counted
op: subtle_updates.py:adamw_counted
reference: subtle_updates.py:ref_adamw
dims: {B: 1..32, N: 2..512, T: 1..8}
inputs:
  p: {shape: [B, N]}
  g: {shape: [B, N]}
  m: {shape: [B, N]}
  v: {shape: [B, N], domain: positive}
  step: T
kwargs: {lr: 0.01, beta1: 0.9, beta2: 0.99, eps: 1.0e-8, decay: 0.1}
dtype: [bfloat16, float16]
---
name: sgd_nesterov
op: subtle_updates.py:sgd_nesterov
reference: subtle_updates.py:ref_sgd
dims: {B: 1..32, N: 2..512}
inputs:
  p: {shape: [B, N]}
  g: {shape: [B, N]}
  buf: {shape: [B, N]}
kwargs: {lr: 0.1, momentum: 0.9, decay: 0.005}
dtype: [bfloat16, float16]
---
name: fake_quant_int8
op: subtle_updates.py:fake_quant_int8
reference: subtle_updates.py:ref_fake_quant
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
kwargs: {scale: 0.03125}
dtype: [bfloat16, float16]
---
name: int8_row_scale
op: subtle_updates.py:int8_row_scale
reference: subtle_updates.py:ref_row_scale
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
dtype: [bfloat16, float16]
