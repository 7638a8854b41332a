name: fused.attention_softcap
description: attention(q, k, v, cap), with cap * tanh(score / cap) in place of each scaled score.
op: torch_kernels.py:attention_softcap
reference: references.py:attention_softcap
dims: {B: 1..2, H: 1..3, L: 1..130, S: 1..130, D: [16, 64]}
inputs:
  q: {shape: [B, H, L, D]}
  k: {shape: [B, H, S, D]}
  v: {shape: [B, H, S, D]}
  cap: {one_of: [5.0, 50.0]}
dtype: [float32, float16, bfloat16]
tags: [fused]
