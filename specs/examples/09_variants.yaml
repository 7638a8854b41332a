# Each row of `variants` is laid over the spec. Use it where a full product makes no sense.
op: torch.var
reference: references.py:variance
dims: {B: 2..8, N: 2..500}
inputs:
  x: {shape: [B, N]}
  dim: -1
kwargs: {correction: 1}
variants:
  - name: sample
  - {name: population, dims: {N: 1..500}, kwargs: {correction: 0}}
  - {name: columns, inputs: {dim: 0}, dtype: float64}
