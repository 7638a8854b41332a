extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16]
inputs:
  dim: {dim_of: x}
  half_to_float: false  # The CPU has no kernel for true.
variants:
  - name: any_rank
  - {name: long_rows, dims: {S: {rank: 0..1, size: 1..3}, N: 1..2100}, inputs: {x: {shape: [S..., N]}, dim: -1}}
