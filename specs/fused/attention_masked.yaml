name: fused.attention_masked
description: attention(q, k, v, mask), where a query sees the keys whose mask is true. One that sees none gives 0.
extends: attention.yaml
inputs:
  mask: {shape: [B, 1, L, S], dtype: bool}
