# Every layout that fits is tried, unless the spec or a tensor names its own.
op: torch.nn.functional.conv2d
reference: references.py:conv2d
dims: {B: 1..2, In: 1..8, Out: 1..8, H: 1..12, W: 1..12, K: [1, 3]}
where: min(H, W) + 2 * padding >= K
inputs:
  x: {shape: [B, In, H, W], layout: [contiguous, channels_last]}
  weight: {shape: [Out, In, K, K]}
kwargs:
  stride: {one_of: [1, 2]}
  padding: {one_of: [0, 1]}
