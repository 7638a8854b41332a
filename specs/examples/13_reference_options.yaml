# The long form of `reference` says which arguments it takes, and what it computes in.
op: torch.nn.functional.layer_norm
reference: {op: references.py:layer_norm, takes: [x, weight, bias, eps], dtype: float64}
dims: {B: 1..8, N: 1..600}
inputs:
  x: {shape: [B, N]}
  normalized_shape: [N]
  weight: {shape: [N]}
  bias: {shape: [N]}
  eps: 1e-5
dtype: [float32, float16]
