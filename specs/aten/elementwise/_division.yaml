# A float may be divided by zero, and an integer may not.
extends: _binary.yaml
variants:
  - {name: floats, dtype: [float32, float64, float16, bfloat16]}
  - {name: integers, dtype: [int64, int32, int8, uint8], inputs: {y: {domain: nonzero}}}
