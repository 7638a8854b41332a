name: gelu_elementwise
op: subtle_activations.py:gelu_elementwise
reference: subtle_activations.py:ref_gelu
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
dtype: [float16]
grad: true
---
name: geglu_fused
op: subtle_activations.py:geglu_fused
reference: subtle_activations.py:ref_geglu
dims: {B: 1..32, N: 2..512}
inputs:
  gate: {shape: [B, N]}
  up: {shape: [B, N]}
dtype: [bfloat16, float16]
grad: true
---
name: swiglu_packed
op: subtle_activations.py:swiglu_packed
reference: subtle_activations.py:ref_swiglu
dims: {B: 1..32, N: 2..512}
inputs:
  gate: {shape: [B, N]}
  up: {shape: [B, N]}
dtype: [bfloat16]
---
name: relu6_minmax
op: subtle_activations.py:relu6_minmax
reference: subtle_activations.py:ref_relu6
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
dtype: [bfloat16, float16]
---
name: gelu_tanh_trainable
op: subtle_activations.py:gelu_tanh_trainable
reference: subtle_activations.py:ref_gelu_tanh
dims: {B: 1..32, N: 2..512}
inputs:
  x: {shape: [B, N]}
dtype: [bfloat16, float16]
grad: true
