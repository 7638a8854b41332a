name: spectral_filter_backward_no_conj.good
op: spectral_filter_backward_no_conj.py:good
reference: spectral_filter_backward_no_conj.py:reference
dims: {B: 1..8, N: 1..1024}
inputs:
  x: {shape: [B, N]}
  weight: {shape: [N]}
dtype: [complex64, complex128]
grad: true
---
name: spectral_filter_backward_no_conj.bad
op: spectral_filter_backward_no_conj.py:bad
reference: spectral_filter_backward_no_conj.py:reference
dims: {B: 1..8, N: 1..1024}
inputs:
  x: {shape: [B, N]}
  weight: {shape: [N]}
dtype: [complex64, complex128]
grad: true
