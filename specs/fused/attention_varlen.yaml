name: fused.attention_varlen
description: attention(q, k, v, cu_seqlens, causal), within each of B sequences that share T tokens.
op: torch_kernels.py:attention_varlen
reference: references.py:attention_varlen
dims: {B: 1..6, T: 1..200, H: 1..3, D: [16, 64]}
inputs:
  q: {shape: [T, H, D]}
  k: {shape: [T, H, D]}
  v: {shape: [T, H, D]}
  cu_seqlens: {shape: [B + 1], segments_of: q, dtype: int32}
  causal: {one_of: [false, true]}
dtype: [float32, float16, bfloat16]
tags: [fused]
