op: torch.addcmul
inputs:
  x: &tensor {shape: [4], dtype: float64}
  y: *tensor
  z: {dtype: int8, <<: [*tensor, {shape: [9], role: inout}]}
