# A scalar argument may be a dim, or be computed from dims. `where` ties them together.
op: torch.clamp
reference: references.py:clamp
dims: {N: 1..256, Low: 0..4, High: 0..4}
where: [N % 8 == 0, Low + High > 0]
inputs:
  x: {shape: [2, N]}
  low: {expr: -Low / 2}
  high: High
