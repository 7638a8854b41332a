name: fused.dequantize_int8_rowwise
description: dequantize(q, scale) is each row of q times its scale, in the dtype of scale.
op: torch_kernels.py:dequantize_int8_rowwise
reference: references.py:dequantize_int8_rowwise
dims: {B: 1..9, N: 1..4100}
inputs:
  q: {shape: [B, N], dtype: int8}
  scale: {shape: [B], domain: positive}
dtype: [float32, float16, bfloat16]
tags: [fused]
