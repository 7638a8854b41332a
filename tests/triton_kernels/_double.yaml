reference: kernels.py:plain_double
dims: {N: 1..300}
inputs: {x: {shape: [N]}}
cases: 12
