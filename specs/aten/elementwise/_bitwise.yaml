extends: _binary.yaml
dtype: [int64, int32, int16, int8, uint8, bool]
variants:
  - name: same
  - {name: promoted, dtype: [int8, bool], inputs: {y: {dtype: int32}}}
