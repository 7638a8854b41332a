# A reduction over a list of dims. The empty list stands for all of them.
extends: ../_tensor.yaml
inputs:
  dims: []
  keepdim: {one_of: [false, true]}
variants:
  - name: all_dims
  - {name: one_dim, let: {dim: {dim_of: x}}, inputs: {dims: [dim]}}
  - {name: two_dims, dims: {S: {rank: 2..4}}, inputs: {dims: [-1, 0]}}
  - {name: long_rows, dims: {S: {rank: 0..1, size: 1..3}, N: 1..2100}, inputs: {x: {shape: [S..., N]}, dims: [-1]}}
