extends: _base.yaml
dims: {num_classes: 2..5}
inputs:
  input, target: {make: tspec.random_data:get_rand_data_multiclass}
