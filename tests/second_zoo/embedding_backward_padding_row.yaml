name: embedding_backward_padding_row.good
op: embedding_backward_padding_row.py:good
reference: embedding_backward_padding_row.py:reference
dims: {V: 2..256, D: 1..64, T: 1..128}
inputs:
  weight: {shape: [V, D]}
  ids: {shape: [T], index_of: weight, along: 0}
  padding_idx: {one_of: [null, 0, 1]}
dtype: [float32, float16, bfloat16]
grad: true
---
name: embedding_backward_padding_row.bad
op: embedding_backward_padding_row.py:bad
reference: embedding_backward_padding_row.py:reference
dims: {V: 2..256, D: 1..64, T: 1..128}
inputs:
  weight: {shape: [V, D]}
  ids: {shape: [T], index_of: weight, along: 0}
  padding_idx: {one_of: [null, 0, 1]}
dtype: [float32, float16, bfloat16]
grad: true
