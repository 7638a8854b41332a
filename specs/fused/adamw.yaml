name: fused.adamw
description: adamw(param, grad, exp_avg, exp_avg_sq, step, ...) makes one step of torch.optim.AdamW, in place.
op: torch_kernels.py:adamw
reference: references.py:adamw
dims: {N: 1..4100}
inputs:
  param: {shape: [N], role: inout}
  grad: {shape: [N]}
  exp_avg: {shape: [N], role: inout}
  exp_avg_sq: {shape: [N], role: inout, domain: positive}
  step: {one_of: [1, 2, 1000]}
  lr: 0.01
  beta1: 0.9
  beta2: 0.999
  eps: 1e-8
  weight_decay: 0.1
dtype: [float32, bfloat16]
tags: [fused]
