# `init` builds an nn.Module. The op and the reference get the same random parameters, matched by name.
op: torch.nn.Linear
reference: references.py:Linear
dims: {B: 1..8, In: 1..70, Out: 1..20}
init: {in_features: In, out_features: Out}
module: {parameters: random, mode: eval}
inputs:
  x: {shape: [B, In]}
grad: true
