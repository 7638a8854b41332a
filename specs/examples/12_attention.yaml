# `order` gives the dims' order in memory: these tensors are [B, L, H, D] transposed, as a model's are.
op: torch.nn.functional.scaled_dot_product_attention
reference: references.py:attention
dims: {B: 1..2, H: 1..4, L: 1..70, D: 32}
inputs:
  q: {shape: [B, H, L, D]}
  k: {shape: [B, H, L, D]}
  v: {shape: [B, H, L, D]}
kwargs:
  is_causal: {one_of: [false, true]}
layout: [contiguous, {order: [0, 2, 1, 3]}]
