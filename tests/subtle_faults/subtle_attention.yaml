name: attention_padded_head
op: subtle_attention.py:attention_padded_head
reference: subtle_attention.py:ref_attention
dims: {H: 1..3, L: 1..96, S: 1..200, D: 40..64}
inputs:
  q: {shape: [H, L, D]}
  k: {shape: [H, S, D]}
  v: {shape: [H, S, D]}
dtype: [bfloat16, float16]
---
name: attention_sliding
op: subtle_attention.py:attention_sliding
reference: subtle_attention.py:ref_window
dims: {H: 1..2, L: 32..192, D: 16..64}
inputs:
  q: {shape: [H, L, D]}
  k: {shape: [H, L, D]}
  v: {shape: [H, L, D]}
kwargs: {window: 64}
dtype: [bfloat16, float16]
---
name: attention_ragged_tail
op: subtle_attention.py:attention_ragged_tail
reference: subtle_attention.py:ref_attention
dims: {H: 1..3, L: 1..96, S: 100..300, D: 16..64}
inputs:
  q: {shape: [H, L, D]}
  k: {shape: [H, S, D]}
  v: {shape: [H, S, D]}
dtype: [bfloat16, float16]
---
name: attention_capped
op: subtle_attention.py:attention_capped
reference: subtle_attention.py:ref_softcap
dims: {H: 1..3, L: 1..96, S: 1..200, D: 16..64}
inputs:
  q: {shape: [H, L, D]}
  k: {shape: [H, S, D]}
  v: {shape: [H, S, D]}
kwargs: {cap: 20.0}
dtype: [bfloat16, float16]
grad: true
---
name: attention_base2
op: subtle_attention.py:attention_base2
reference: subtle_attention.py:ref_causal
dims: {H: 1..3, L: 1..160, D: 16..64}
inputs:
  q: {shape: [H, L, D]}
  k: {shape: [H, L, D]}
  v: {shape: [H, L, D]}
dtype: [float16]
---
name: rope_on_the_fly
op: subtle_attention.py:rope_on_the_fly
reference: subtle_attention.py:ref_rope_angles
dims: {H: 1..4, L: 16..256, D: 8..32}
inputs:
  x: {shape: [H, L, 2 * D]}
kwargs: {base: 10000.0}
dtype: [bfloat16, float16]
grad: true
