# Channels of W columns, with and without a batch dim.
extends: ../_floats.yaml
dims:
  Batch: {rank: 0..1, size: 0..2}
  C: 1..9
  W: 1..12
