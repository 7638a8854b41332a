name: base
reference: ../kernels.py:plain
dims: {N: 1..8, S: {rank: 1, size: 1..4}}
inputs:
  x: {shape: [N], range: [0, 1], dtype: float16}
  y: {shape: [N]}
kwargs: {eps: 1e-6}
dtype: [float32, float16]
tolerance: {rtol: 1e-3, atol: 1e-5}
