extends: shared/_middle.yml
op: kernels.py:fast
dtype: bfloat16
variants:
  - {}
  - {name: data, inputs: {x: {data: [1, 2]}}}
  - {name: choice, inputs: {x: {one_of: [1, 2]}}, kwargs: null}
  - {name: looser, tolerance: {atol: 0.1}}
  - {name: by dtype, tolerance: {bf16: exact}}
  - {name: long reference, reference: {dtype: float64}}
  - {name: other op, op: torch.add, raises: TypeError}
