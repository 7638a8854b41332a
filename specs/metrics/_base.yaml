requires: [torcheval, sklearn]
dims: {num_updates: 1, batch_size: 1..200}
cases: 16
tags: [metrics]
