name: gelu_erf_with_backward
op: sound_activations.py:gelu_erf_with_backward
reference: sound_activations.py:ref_gelu
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
dtype: [bfloat16, float16, float32]
grad: true
---
name: gelu_tanh_by_sigmoid
op: sound_activations.py:gelu_tanh_by_sigmoid
reference: sound_activations.py:ref_gelu_tanh
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
dtype: [bfloat16, float16]
grad: true
---
name: swiglu_with_backward
op: sound_activations.py:swiglu_with_backward
reference: sound_activations.py:ref_swiglu
dims: {B: 1..32, N: 2..512}
inputs:
  gate: {shape: [B, N]}
  up: {shape: [B, N]}
dtype: [bfloat16, float16]
grad: true
---
name: silu_exp2
op: sound_activations.py:silu_exp2
reference: sound_activations.py:ref_silu
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
dtype: [bfloat16, float16]
---
name: mish_one_exp
op: sound_activations.py:mish_one_exp
reference: sound_activations.py:ref_mish
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
dtype: [bfloat16, float16]
---
name: geglu_rounded_gate
op: sound_activations.py:geglu_rounded_gate
reference: sound_activations.py:ref_geglu
dims: {B: 1..32, N: 2..512}
inputs:
  gate: {shape: [B, N]}
  up: {shape: [B, N]}
dtype: [bfloat16, float16]
grad: true
---
name: stepwise_gelu_tanh
op: sound_activations.py:stepwise_gelu_tanh
reference: sound_activations.py:ref_gelu_tanh
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
dtype: [bfloat16, float16]
---
name: stepwise_swiglu
op: sound_activations.py:stepwise_swiglu
reference: sound_activations.py:ref_swiglu
dims: {B: 1..32, N: 2..512}
inputs:
  gate: {shape: [B, N]}
  up: {shape: [B, N]}
dtype: [bfloat16]
grad: true
---
name: stepwise_softplus
op: sound_activations.py:stepwise_softplus
reference: sound_activations.py:ref_softplus
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
dtype: [bfloat16, float16]
---
name: stepwise_hardswish
op: sound_activations.py:stepwise_hardswish
reference: sound_activations.py:ref_hardswish
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
dtype: [bfloat16, float16]
