name: fused.linear_cross_entropy
description: linear_cross_entropy(x, weight, target) is the mean cross entropy of the logits x @ weight.T.
op: torch_kernels.py:linear_cross_entropy
reference: references.py:linear_cross_entropy
dims: {B: 1..17, D: 1..70, V: 1..1030}
inputs:
  x: {shape: [B, D]}
  weight: {shape: [V, D], range: [-1, 1]}  # so that the logits fit in float16
  target: {shape: [B], index_of: weight}
dtype: [float32, float16, bfloat16]
tags: [fused]
