name: gaussian_energy_float_constant.good
op: gaussian_energy_float_constant.py:good
reference: gaussian_energy_float_constant.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float64]
---
name: gaussian_energy_float_constant.bad
op: gaussian_energy_float_constant.py:bad
reference: gaussian_energy_float_constant.py:reference
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float64]
