extends: _base.yaml
dims: {num_tasks: 1, num_bins: 2..12}
let:
  scores, labels, bins: {make: tspec.random_data:get_rand_data_binned_binary}
inputs: {input: scores, target: labels}
kwargs: {threshold: bins}
