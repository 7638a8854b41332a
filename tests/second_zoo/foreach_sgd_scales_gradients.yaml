name: foreach_sgd_scales_gradients.good
op: foreach_sgd_scales_gradients.py:good
reference: foreach_sgd_scales_gradients.py:reference
dims: {M: 1..64, N: 1..128}
inputs:
  params: [{shape: [M, N], role: inout}, {shape: [M], role: inout}]
  grads: [{shape: [M, N]}, {shape: [M]}]
kwargs: {lr: 0.1, decay: 0.01}
dtype: [float32, float16, bfloat16]
---
name: foreach_sgd_scales_gradients.bad
op: foreach_sgd_scales_gradients.py:bad
reference: foreach_sgd_scales_gradients.py:reference
dims: {M: 1..64, N: 1..128}
inputs:
  params: [{shape: [M, N], role: inout}, {shape: [M], role: inout}]
  grads: [{shape: [M, N]}, {shape: [M]}]
kwargs: {lr: 0.1, decay: 0.01}
dtype: [float32, float16, bfloat16]
