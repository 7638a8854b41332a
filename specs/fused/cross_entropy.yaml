name: fused.cross_entropy
description: cross_entropy(logits, target) is the mean over B rows of -log_softmax(logits)[target], for V classes.
op: torch.nn.functional.cross_entropy
reference: references.py:cross_entropy
dims: {B: 1..17, V: 1..4100}
inputs:
  logits: {shape: [B, V]}
  target: {shape: [B], index_of: logits, along: 1}
dtype: [float32, float16, bfloat16]
tags: [fused]
