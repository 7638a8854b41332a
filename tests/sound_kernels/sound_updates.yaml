name: adamw_fused
op: sound_updates.py:adamw_fused
reference: sound_updates.py:ref_adamw
dims: {B: 1..32, N: 2..512, T: 1..30}
inputs:
  p: {shape: [B, N]}
  g: {shape: [B, N]}
  m: {shape: [B, N]}
  v: {shape: [B, N], domain: positive}
  step: T
kwargs: {lr: 0.01, beta1: 0.9, beta2: 0.99, eps: 1.0e-8, decay: 0.1}
dtype: [bfloat16, float16, float32]
---
name: sgd_fused
op: sound_updates.py:sgd_fused
reference: sound_updates.py:ref_sgd
dims: {B: 1..32, N: 2..512}
inputs:
  p: {shape: [B, N]}
  g: {shape: [B, N]}
  buf: {shape: [B, N]}
kwargs: {lr: 0.1, momentum: 0.9, decay: 0.005}
dtype: [bfloat16, float16]
---
name: clip_norm_two_stage
op: sound_updates.py:clip_norm_two_stage
reference: sound_updates.py:ref_clip
dims: {B: 1..32, N: 2..512}
inputs:
  g: {shape: [B, N]}
kwargs: {max_norm: 1.0}
dtype: [bfloat16, float16]
---
name: fake_quant_magic_number
op: sound_updates.py:fake_quant_magic_number
reference: sound_updates.py:ref_fake_quant
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
kwargs: {scale: 0.03125}
dtype: [bfloat16, float16]
---
name: w8_linear_epilogue_scale
op: sound_updates.py:w8_linear_epilogue_scale
reference: sound_updates.py:ref_w8_linear
dims: {M: 1..64, K: 1..384, N: 1..64}
inputs:
  x: {shape: [M, K]}
  q: {shape: [N, K], dtype: int8, range: [-127, 127]}
  scale: {shape: [N], range: [0.001, 0.05]}
dtype: [bfloat16, float16]
---
name: w8_linear_dequant_tiles
op: sound_updates.py:w8_linear_dequant_tiles
reference: sound_updates.py:ref_w8_linear
dims: {M: 1..64, K: 1..384, N: 1..64}
inputs:
  x: {shape: [M, K]}
  q: {shape: [N, K], dtype: int8, range: [-127, 127]}
  scale: {shape: [N], range: [0.001, 0.05]}
dtype: [bfloat16, float16]
---
name: stepwise_adamw
op: sound_updates.py:stepwise_adamw
reference: sound_updates.py:ref_adamw
dims: {B: 1..32, N: 2..512, T: 1..30}
inputs:
  p: {shape: [B, N]}
  g: {shape: [B, N]}
  m: {shape: [B, N]}
  v: {shape: [B, N], domain: positive}
  step: T
kwargs: {lr: 0.01, beta1: 0.9, beta2: 0.99, eps: 1.0e-8, decay: 0.1}
dtype: [bfloat16]
---
name: stepwise_sgd
op: sound_updates.py:stepwise_sgd
reference: sound_updates.py:ref_sgd
dims: {B: 1..32, N: 2..512}
inputs:
  p: {shape: [B, N]}
  g: {shape: [B, N]}
  buf: {shape: [B, N]}
kwargs: {lr: 0.1, momentum: 0.9, decay: 0.005}
dtype: [bfloat16, float16]
---
name: stepwise_ema
op: sound_updates.py:stepwise_ema
reference: sound_updates.py:ref_ema
dims: {B: 1..32, N: 2..512}
inputs:
  average: {shape: [B, N]}
  p: {shape: [B, N]}
kwargs: {decay: 0.99}
dtype: [bfloat16, float16]
---
name: stepwise_dequant
op: sound_updates.py:stepwise_dequant
reference: sound_updates.py:ref_dequant
dims: {B: 1..32, N: 2..512}
inputs:
  q: {shape: [B, N], dtype: int8, range: [0, 15]}
  zero: {shape: [B, 1], dtype: int8, range: [0, 15]}
  scale: {shape: [B, 1], domain: positive}
dtype: [bfloat16, float16]
