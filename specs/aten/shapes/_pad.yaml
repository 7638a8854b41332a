# Padding of the last one to three dims, with and without a batch dim.
extends: ../_base.yaml
dtype: [float32, float64, float16, bfloat16, complex64, int64, int32, int8, uint8]
dims:
  Batch: {rank: 0..1, size: 0..2}
  C: 1..3
  W: 1..9
  Left: 0..4
  Right: 0..4
