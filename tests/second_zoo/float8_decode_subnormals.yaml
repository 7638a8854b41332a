name: float8_decode_subnormals.good
op: float8_decode_subnormals.py:good
reference: float8_decode_subnormals.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
  scale: {shape: [B], dtype: float32, domain: positive}
dtype: float8_e4m3fn
---
name: float8_decode_subnormals.bad
op: float8_decode_subnormals.py:bad
reference: float8_decode_subnormals.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
  scale: {shape: [B], dtype: float32, domain: positive}
dtype: float8_e4m3fn
