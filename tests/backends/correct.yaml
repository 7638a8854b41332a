name: add
op: torch.add
dims: {M: 1..8, N: 1..64}
inputs:
  x: {shape: [M, N]}
  y: {shape: [M, N], broadcast: true}
---
name: matmul
op: torch.matmul
dims: {M: 1..32, K: 1..64, N: 1..32}
inputs:
  a: {shape: [M, K]}
  b: {shape: [K, N]}
---
name: softmax
op: torch.softmax
dims: {M: 1..8, N: 1..256}
inputs:
  x: {shape: [M, N]}
  dim: -1
---
name: conv_net
op: ops.py:ConvNet
reference: self
init: {channels: 3}
dims: {B: 1..3, H: 4..12, W: 4..12}
inputs:
  x: {shape: [B, 3, H, W]}
