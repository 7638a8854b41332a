name: fused.moe_routing
description: route(logits, k) gives each token's k best experts' weights, which sum to 1, and their indices.
op: torch_kernels.py:moe_routing
reference: references.py:moe_routing
dims: {T: 1..70, E: 1..130, K: 1..8}
where: K <= E
inputs:
  logits: {shape: [T, E]}
  k: K
values: [normal, moderate, negative, ties]  # with others, a softmax rounds distinct experts to one weight
outputs: [{}, {index_of: logits, along: 1, ties: any}]
dtype: [float32, float16, bfloat16]
tags: [fused]
