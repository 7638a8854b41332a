# Literal data in, literal data out: no reference is needed.
op: torch.round
inputs:
  x: {data: [-1.5, -0.5, 0.5, 1.5, 2.5, 2.6]}
outputs:
  - {data: [-2, 0, 0, 2, 2, 3]}
dtype: [float32, float16]
