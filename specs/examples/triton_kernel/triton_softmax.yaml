description: A Triton kernel is an ordinary op. It runs on CUDA, or else on Triton's interpreter.
requires: triton
op: triton_softmax.py:softmax
reference: triton_softmax.py:plain_softmax
dims: {M: 1..8, N: 1..2048}
inputs:
  x: {shape: [M, N]}
dtype: [float32, float16]  # the interpreter miscomputes bfloat16
device: auto
