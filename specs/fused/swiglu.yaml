name: fused.swiglu
description: swiglu(gate, up) is silu(gate) * up.
op: torch_kernels.py:swiglu
reference: references.py:swiglu
dims: {B: 1..9, N: 1..4100}
inputs:
  gate: {shape: [B, N]}
  up: {shape: [B, N]}
dtype: [float32, float16, bfloat16]
tags: [fused]
