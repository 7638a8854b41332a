op: torch.abs
  dtype: float32
#      ^ indentation
