op: torch.abs
inputs:
  x: {shape: [S[0]]}
#              ^ put an expression that holds brackets or quotes in quotes
