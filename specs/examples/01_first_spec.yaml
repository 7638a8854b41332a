# The least that a spec says: the op, what to compare it with, and its arguments.
# tspec tries the shape in several memory layouts and value patterns, and works out the tolerance.
op: torch.nn.functional.silu
reference: references.py:silu  # A path is relative to this file.
inputs:
  x: {shape: [4, 100]}
