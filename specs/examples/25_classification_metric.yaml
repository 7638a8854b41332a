# The random data getters make scores and labels. A key `a, b` unpacks what one returns.
op: kernels.py:accuracy
reference: references.py:accuracy
dims: {batch_size: 1..100, num_classes: 2..10}
inputs:
  scores, labels: {make: tspec.random_data:get_rand_data_multiclass, with: {num_updates: 1}}
