name: linalg_and_fft.matmul
op: torch.matmul
reference: with_numpy.py:matmul
dims: {B: 1..3, M: 1..32, K: 1..512, N: 1..32}
inputs:
  a: {shape: [B, M, K]}
  b: {shape: [K, N]}
dtype: [float32, float16, bfloat16, float64, complex64, complex128]
---
name: linalg_and_fft.solve
op: torch.linalg.solve
reference: with_numpy.py:solve
dims: {N: 1..32, K: 1..8}
inputs:
  a: {shape: [N, N]}
  b: {shape: [N, K]}
dtype: [float32, float64, complex64, complex128]
---
name: linalg_and_fft.solve_backward
op: torch.linalg.solve
reference: formulas.py:solve
dims: {N: 1..16, K: 1..4}
inputs:
  a: {shape: [N, N], domain: positive_definite}
  b: {shape: [N, K]}
dtype: [float32, float64]
grad: true
---
name: linalg_and_fft.cholesky
op: torch.linalg.cholesky
reference: with_numpy.py:cholesky
dims: {N: 1..48}
inputs:
  a: {shape: [N, N], domain: positive_definite}
dtype: [float32, float64, complex64, complex128]
---
name: linalg_and_fft.cholesky_solve_scipy
op: with_scipy.py:native_cholesky_solve
reference: torch.linalg.solve
requires: [scipy]
dims: {N: 1..32, K: 1..8}
inputs:
  a: {shape: [N, N], domain: positive_definite}
  b: {shape: [N, K]}
dtype: [float32, float64]
---
name: linalg_and_fft.eigvalsh
op: torch.linalg.eigvalsh
reference: with_numpy.py:eigvalsh
dims: {N: 1..32}
inputs:
  a: {shape: [N, N], domain: symmetric}
dtype: [float32, float64]
---
name: linalg_and_fft.svdvals
op: torch.linalg.svdvals
reference: with_numpy.py:svdvals
dims: {M: 1..32, N: 1..32}
inputs:
  a: {shape: [M, N]}
dtype: [float32, float64, complex64, complex128]
---
name: linalg_and_fft.slogdet
op: torch.linalg.slogdet
reference: with_numpy.py:slogdet
dims: {B: 1..4, N: 1..24}
inputs:
  a: {shape: [B, N, N], domain: positive_definite}
dtype: [float32, float64]
---
name: linalg_and_fft.matrix_exp
op: torch.linalg.matrix_exp
reference: with_scipy.py:expm
requires: [scipy]
dims: {N: 1..12}
inputs:
  a: {shape: [N, N], range: [-2, 2]}
dtype: [float32, float64]
---
name: linalg_and_fft.fft
op: torch.fft.fft
reference: with_numpy.py:fft
dims: {B: 1..4, N: 1..1024}
inputs:
  x: {shape: [B, N]}
dtype: [float32, float64, complex64, complex128]
---
name: linalg_and_fft.fft_backward
op: torch.fft.fft
reference: formulas.py:dft
dims: {B: 1..4, N: 1..128}
inputs:
  x: {shape: [B, N]}
dtype: [complex64, complex128]
grad: true
---
name: linalg_and_fft.fft_scipy
op: with_scipy.py:native_fft
reference: torch.fft.fft
requires: [scipy]
dims: {B: 1..4, N: 1..1024}
inputs:
  x: {shape: [B, N]}
dtype: [complex64, complex128]
---
name: linalg_and_fft.rfft2
op: torch.fft.rfft2
reference: with_numpy.py:rfft2
dims: {H: 1..48, W: 1..48}
inputs:
  x: {shape: [H, W]}
dtype: [float32, float64]
---
name: linalg_and_fft.fftconvolve_scipy
op: with_scipy.py:native_fftconvolve
reference: with_numpy.py:convolve
requires: [scipy]
dims: {N: 1..1024, K: 1..64}
inputs:
  x: {shape: [N]}
  taps: {shape: [K]}
dtype: [float32, float64]
