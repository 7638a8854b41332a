name: fused.attention_causal
description: attention(q, k, v), where each of L tokens sees itself and those before it.
op: torch_kernels.py:attention_causal
reference: references.py:attention_causal
dims: {B: 1..2, H: 1..3, L: 1..130, D: [16, 64]}
inputs:
  q: {shape: [B, H, L, D]}
  k: {shape: [B, H, L, D]}
  v: {shape: [B, H, L, D]}
dtype: [float32, float16, bfloat16]
tags: [fused]
