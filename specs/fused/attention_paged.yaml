name: fused.attention_paged
description: attention(q, k_cache, v_cache, pages, lengths), for one new token of each of B sequences.
op: torch_kernels.py:attention_paged
reference: references.py:attention_paged
dims: {B: 1..4, H: 1..3, M: 1..5, S: 16, D: [16, 64]}  # a sequence has up to M pages of S slots
inputs:
  q: {shape: [B, H, D]}
  k_cache: {shape: [B * M + 2, S, H, D]}
  v_cache: {shape: [B * M + 2, S, H, D]}
  pages: {shape: [B, M], index_of: k_cache, domain: unique, dtype: int32}
  lengths: {shape: [B], range: [1, M * S], dtype: int32}
dtype: [float32, float16, bfloat16]
tags: [fused]
