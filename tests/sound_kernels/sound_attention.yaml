name: flash_forward
op: sound_attention.py:flash_forward
reference: sound_attention.py:ref_attention
dims: {H: 1..3, L: 1..96, S: 1..200, D: 16..64}
inputs:
  q: {shape: [H, L, D]}
  k: {shape: [H, S, D]}
  v: {shape: [H, S, D]}
dtype: [bfloat16, float16]
---
name: flash_causal_exp2
op: sound_attention.py:flash_causal_exp2
reference: sound_attention.py:ref_causal
dims: {H: 1..3, L: 1..160, D: 16..64}
inputs:
  q: {shape: [H, L, D]}
  k: {shape: [H, L, D]}
  v: {shape: [H, L, D]}
dtype: [bfloat16, float16]
---
name: flash_with_backward
op: sound_attention.py:flash_with_backward
reference: sound_attention.py:ref_attention
dims: {H: 1..3, L: 1..96, S: 1..200, D: 16..64}
inputs:
  q: {shape: [H, L, D]}
  k: {shape: [H, S, D]}
  v: {shape: [H, S, D]}
dtype: [bfloat16, float16]
grad: true
---
name: flash_local
op: sound_attention.py:flash_local
reference: sound_attention.py:ref_window
dims: {H: 1..2, L: 32..192, D: 16..64}
inputs:
  q: {shape: [H, L, D]}
  k: {shape: [H, L, D]}
  v: {shape: [H, L, D]}
kwargs: {window: 64}
dtype: [bfloat16, float16]
---
name: flash_decode_split
op: sound_attention.py:flash_decode_split
reference: sound_attention.py:ref_attention
dims: {H: 1..3, L: 1..4, S: 1..400, D: 16..64}
inputs:
  q: {shape: [H, L, D]}
  k: {shape: [H, S, D]}
  v: {shape: [H, S, D]}
dtype: [bfloat16, float16]
---
name: flash_grouped_query
op: sound_attention.py:flash_grouped_query
reference: sound_attention.py:ref_gqa
dims: {H: 1..2, G: 1..4, L: 1..48, S: 1..160, D: 16..64}
inputs:
  q: {shape: [H * G, L, D]}
  k: {shape: [H, S, D]}
  v: {shape: [H, S, D]}
dtype: [bfloat16, float16]
---
name: flash_softcap
op: sound_attention.py:flash_softcap
reference: sound_attention.py:ref_softcap
dims: {H: 1..3, L: 1..96, S: 1..200, D: 16..64}
inputs:
  q: {shape: [H, L, D]}
  k: {shape: [H, S, D]}
  v: {shape: [H, S, D]}
kwargs: {cap: 20.0}
dtype: [bfloat16, float16]
---
name: rope_with_backward
op: sound_attention.py:rope_with_backward
reference: sound_attention.py:ref_rope
dims: {H: 1..4, L: 1..128, D: 4..32}
inputs:
  x: {shape: [H, L, 2 * D]}
  cos: {shape: [L, D], range: [-1, 1]}
  sin: {shape: [L, D], range: [-1, 1]}
dtype: [bfloat16, float16]
grad: [x]
---
name: softmax_exp2
op: sound_attention.py:softmax_exp2
reference: sound_attention.py:ref_softmax
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
dtype: [bfloat16, float16]
grad: true
---
name: stepwise_causal_attention
op: sound_attention.py:stepwise_causal_attention
reference: sound_attention.py:ref_causal
dims: {H: 1..3, L: 1..160, D: 16..64}
inputs:
  q: {shape: [H, L, D]}
  k: {shape: [H, L, D]}
  v: {shape: [H, L, D]}
dtype: [bfloat16]
---
name: stepwise_softmax
op: sound_attention.py:stepwise_softmax
reference: sound_attention.py:ref_softmax
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
dtype: [bfloat16, float16]
grad: true
---
name: stepwise_rope
op: sound_attention.py:stepwise_rope
reference: sound_attention.py:ref_rope
dims: {H: 1..4, L: 1..128, D: 4..32}
inputs:
  x: {shape: [H, L, 2 * D]}
  cos: {shape: [L, D], range: [-1, 1]}
  sin: {shape: [L, D], range: [-1, 1]}
dtype: [bfloat16, float16]
grad: [x]
