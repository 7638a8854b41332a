extends: _sized.yaml
reference: none
guards: {state: false}
variants:
  - name: any_shape
  - {name: many, dims: {S: {rank: 2, size: 60..70}}}  # enough to measure the distribution
