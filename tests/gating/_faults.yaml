op: faults.py:overflowing
reference: faults.py:softmax
dims: {B: 1..8, N: 1..256}
inputs: {x: {shape: [B, N]}}
