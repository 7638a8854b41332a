# Scatters K entries of every row along the dim. The same place may be named more than once.
extends: ../_along.yaml
dims: {K: 0..20}
inputs:
  dim: axis
  index: {shape: [Before..., K, After...], index_of: x, along: dim}
