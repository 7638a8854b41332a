# A getter is given the dims that its parameters name.
extends: _base.yaml
dims: {num_tasks: 1}
let:
  scores, labels: {make: tspec.random_data:get_rand_data_binary}
inputs: {input: scores, target: labels}
