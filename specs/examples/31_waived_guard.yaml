# A guard fails a case whatever its values are. Waive one only where the op means to do what it guards against.
op: torch.empty_like
reference: none
dims: {M: 1..9, N: 1..9}
inputs:
  x: {shape: [M, N]}
kwargs: {dtype: torch.float16}
outputs:
  - {shape: [M, N], dtype: float16}
guards: {unwritten: false}
