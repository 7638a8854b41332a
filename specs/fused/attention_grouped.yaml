name: fused.attention_grouped
description: attention(q, k, v), where G neighbouring query heads share each of the H heads of k and v.
extends: attention.yaml
op: torch_kernels.py:attention_grouped
reference: references.py:attention_grouped
dims: {G: 1..4}
inputs:
  q: {shape: [B, H * G, L, D]}
