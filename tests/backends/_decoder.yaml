op: models.py:Decoder
reference: {op: "models.py:Decoder", init: {fault: null}}
steps: 6
inputs:
  x: {shape: [1, 4]}
  position: {shape: [1], dtype: int64, range: [step, step]}
cases: 8
