# An op that is real only from -1 to 1, where most value patterns would leave it little to do.
extends: ../_tensor.yaml
variants:
  - name: anywhere
  - {name: inside, dtype: [float32, float64, float16, bfloat16], inputs: {x: {range: [-1, 1]}}}
