name: fused.attention
description: attention(q, k, v) is softmax(q @ k.mT / sqrt(D)) @ v, for L queries and S keys.
op: torch.nn.functional.scaled_dot_product_attention
reference: references.py:attention
dims: {B: 1..2, H: 1..3, L: 1..130, S: 1..130, D: [16, 64]}
inputs:
  q: {shape: [B, H, L, D]}
  k: {shape: [B, H, S, D]}
  v: {shape: [B, H, S, D]}
dtype: [float32, float16, bfloat16]
tags: [fused]
