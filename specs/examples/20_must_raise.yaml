# Bad arguments must be refused. `match` is a regular expression that the message must hold.
op: torch.mm
dims: {K: 1..8, Other: 1..8}
where: K != Other
inputs:
  a: {shape: [2, K]}
  b: {shape: [Other, 2]}
raises: {type: RuntimeError, match: cannot be multiplied}
