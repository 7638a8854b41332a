extends: _binary.yaml
kwargs:
  threshold: {one_of: [0.5, 0.75]}
variants:
  - name: random
  - {name: tied, inputs: {input: {shape: [batch_size], range: [0, 1], values: ties}}}
