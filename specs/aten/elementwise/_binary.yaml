# Two tensors that broadcast, of one dtype and of two.
extends: ../_tensor.yaml
inputs:
  x: {broadcast: true}
  y: {shape: [S...], broadcast: true}
variants:
  - name: same
  - {name: promoted, dtype: [float16, int32], inputs: {y: {dtype: float32}}}
