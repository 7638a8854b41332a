op: torch.add
dims: {N: 1..8, S: {rank: 1..2, size: 2}, groups: [1, 2]}
inputs:
  later: {shape: [N], index_of: x, along: axis, dtype: int32}
  x: {shape: [S..., N * 2, 3], range: -1..N - 1, domain: [sorted, unique], values: [normal], broadcast: true}
  axis: {dim_of: x}
  out: {shape: [], role: out, device: cpu, layout: {strides: [], offset: 3}}
  bounded: {shape: [2], range: [0, 9007199254740993]}
  literal: {data: [[.inf, true], [{real: 1, imag: -2}, 0.5]]}
  reshaped: {data: [], shape: [0, 3]}
  stored: {file: shared/one.npy}
  a,b: {make: kernels.py:pair, with: {n: N}, role: scratch}
  several: [{shape: [N]}, 2, N]
  first: {dim_of: several}
  spliced: [S..., -1, {expr: N + 1}]
  choice: {one_of: [null, {same_as: x}]}
kwargs:
  groups: groups
  label: {text: N}
  number: {text: 1.10}
  equation: ij,jk->ik
  dtype: torch.half
  memory_format: torch.channels_last
  alpha: {imag: 2}
  size: {shape_of: x}
  like: {dtype_of: a}
  device: {device_of: x}
