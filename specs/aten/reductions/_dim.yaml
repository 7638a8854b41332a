# A reduction along one dim: of a small tensor of any rank, and of rows long enough to span several tiles.
extends: ../_tensor.yaml
inputs:
  dim: {dim_of: x}
  keepdim: {one_of: [false, true]}
variants:
  - name: any_rank
    where: len(S) == 0 or S[dim] > 0
  - name: long_rows
    dims: {S: {rank: 0..1, size: 0..3}, N: 1..2100}
    inputs: {x: {shape: [S..., N]}, dim: -1}
