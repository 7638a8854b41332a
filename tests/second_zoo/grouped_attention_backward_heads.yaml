name: grouped_attention_backward_heads.good
op: grouped_attention_backward_heads.py:good
reference: grouped_attention_backward_heads.py:reference
dims: {H: 1..8, G: 1..8, T: 1..32, S: 1..64, D: 1..32}
where: H % G == 0
inputs:
  q: {shape: [H, T, D]}
  k: {shape: [G, S, D]}
  v: {shape: [G, S, D]}
dtype: [float32, float16, bfloat16]
grad: true
---
name: grouped_attention_backward_heads.bad
op: grouped_attention_backward_heads.py:bad
reference: grouped_attention_backward_heads.py:reference
dims: {H: 1..8, G: 1..8, T: 1..32, S: 1..64, D: 1..32}
where: H % G == 0
inputs:
  q: {shape: [H, T, D]}
  k: {shape: [G, S, D]}
  v: {shape: [G, S, D]}
dtype: [float32, float16, bfloat16]
grad: true
