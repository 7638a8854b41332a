# Complex tensors are drawn and compared like any others.
op: torch.fft.fft
reference: references.py:fft
dims: {B: 1..3, N: 1..70}
inputs:
  x: {shape: [B, N]}
dtype: [complex64, complex128]
