import: toy_device.py
reference: ops.py:plain_double
dims: {N: 2..9}
inputs: {x: {shape: [N]}}
device: toy
cases: 12
