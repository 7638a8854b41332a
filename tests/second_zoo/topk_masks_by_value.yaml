name: topk_masks_by_value.good
op: topk_masks_by_value.py:good
reference: topk_masks_by_value.py:reference
dims: {B: 1..8, N: 1..256, K: 1..8}
where: K <= N
inputs:
  x: {shape: [B, N]}
  k: K
outputs:
  - {shape: [B, K]}
  - {index_of: x, along: 1, ties: any}
dtype: [float32, float16, bfloat16]
---
name: topk_masks_by_value.bad
op: topk_masks_by_value.py:bad
reference: topk_masks_by_value.py:reference
dims: {B: 1..8, N: 1..256, K: 1..8}
where: K <= N
inputs:
  x: {shape: [B, N]}
  k: K
outputs:
  - {shape: [B, K]}
  - {index_of: x, along: 1, ties: any}
dtype: [float32, float16, bfloat16]
