name: masked_fill_broadcast_by_modulo.good
op: masked_fill_broadcast_by_modulo.py:good
reference: masked_fill_broadcast_by_modulo.py:reference
dims: {S: {rank: 0..4, size: 1..8}}
inputs:
  x: {shape: [S...]}
  mask: {shape: [S...], dtype: bool, broadcast: true}
  value: -100.0
dtype: [float32, float16, bfloat16]
---
name: masked_fill_broadcast_by_modulo.bad
op: masked_fill_broadcast_by_modulo.py:bad
reference: masked_fill_broadcast_by_modulo.py:reference
dims: {S: {rank: 0..4, size: 1..8}}
inputs:
  x: {shape: [S...]}
  mask: {shape: [S...], dtype: bool, broadcast: true}
  value: -100.0
dtype: [float32, float16, bfloat16]
