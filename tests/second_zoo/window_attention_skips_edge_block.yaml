name: window_attention_skips_edge_block.good
op: window_attention_skips_edge_block.py:good
reference: window_attention_skips_edge_block.py:reference
dims: {H: 1..4, T: 1..128, D: 1..32, W: 2..64}
inputs:
  q: {shape: [H, T, D]}
  k: {shape: [H, T, D]}
  v: {shape: [H, T, D]}
  window: W
dtype: [float32, float16, bfloat16]
---
name: window_attention_skips_edge_block.bad
op: window_attention_skips_edge_block.py:bad
reference: window_attention_skips_edge_block.py:reference
dims: {H: 1..4, T: 1..128, D: 1..32, W: 2..64}
inputs:
  q: {shape: [H, T, D]}
  k: {shape: [H, T, D]}
  v: {shape: [H, T, D]}
  window: W
dtype: [float32, float16, bfloat16]
