extends: _binary.yaml
kwargs: {num_tasks: num_tasks}
variants:
  - {name: random, dims: {num_tasks: 1..3}}
  - {name: tied, inputs: {input: {shape: [batch_size], range: [0, 1], values: ties}}}
