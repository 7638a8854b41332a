name: fused.attention_window
description: attention(q, k, v, window), where each token sees itself and the window - 1 before it.
op: torch_kernels.py:attention_window
reference: references.py:attention_window
dims: {B: 1..2, H: 1..3, L: 1..130, W: 1..130, D: [16, 64]}
inputs:
  q: {shape: [B, H, L, D]}
  k: {shape: [B, H, L, D]}
  v: {shape: [B, H, L, D]}
  window: W
dtype: [float32, float16, bfloat16]
tags: [fused]
