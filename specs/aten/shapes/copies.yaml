name: aten.clone
op: torch.ops.aten.clone.default
extends: ../_tensor.yaml
variants:
  - name: defaults
  - {name: contiguous, kwargs: {memory_format: torch.contiguous_format}}
  - {name: channels_last, dims: {S: {rank: 4}}, kwargs: {memory_format: torch.channels_last}}
---
name: aten._to_copy
op: torch.ops.aten._to_copy.default
extends: ../_tensor.yaml
dtype: [float32, float64, float16, bfloat16, int64, int32, int8, uint8, bool]
variants:
  - {name: same, dtype: [float32, complex64, int64]}
  - {name: to_float, kwargs: {dtype: {one_of: [torch.float32, torch.float16, torch.bfloat16]}}}
  - {name: to_bool, kwargs: {dtype: torch.bool}}
  - name: to_integer  # A float that the integer type cannot hold has no defined result.
    inputs: {x: {range: [-100, 100]}}
    kwargs: {dtype: {one_of: [torch.int8, torch.int64]}}
---
name: aten.copy
op: torch.ops.aten.copy.default
extends: ../_tensor.yaml
inputs:
  src: {shape: [S...], broadcast: true}
variants:
  - name: same
  - {name: converted, dtype: [float32, bfloat16, int64], inputs: {src: {dtype: int32}}}
---
name: aten.cat
op: torch.ops.aten.cat.default
extends: ../_base.yaml
dims:
  Before: {rank: 0..2, size: 0..4}
  M: 0..17
  N: 0..9
  After: {rank: 0..1, size: 0..9}
let:
  x: {shape: [Before..., M, After...]}
  y: {shape: [Before..., N, After...]}
inputs:
  tensors: [x, y, x]
  dim: {one_of: [{expr: len(Before)}, {expr: -1 - len(After)}]}
variants:
  - name: three
  - {name: one, inputs: {tensors: [x]}}
  - {name: promoted, dtype: [float16, int32], let: {y: {dtype: float32}}}
---
name: aten.flip
op: torch.ops.aten.flip.default
extends: ../_tensor.yaml
variants:
  - {name: no_dim, inputs: {dims: []}}
  - {name: one_dim, let: {dim: {dim_of: x}}, inputs: {dims: [dim]}}
  - {name: two_dims, dims: {S: {rank: 2..4}}, inputs: {dims: [-1, 0]}}
---
name: aten.repeat
op: torch.ops.aten.repeat.default
extends: ../_tensor.yaml
dims:
  S: {rank: 0..3, size: 0..5}
  Repeats: {rank: 0..4, size: 0..3}
where: len(Repeats) >= len(S)
inputs:
  repeats: Repeats
---
name: aten.resize_
op: torch.ops.aten.resize_.default
extends: ../_tensor.yaml
layout: contiguous  # The op reads the memory as it lies.
dims:
  Size: {rank: 0..2, size: 0..5}
where: prod(Size) <= prod(S)  # What a tensor grows by holds no values.
inputs:
  x: {role: inout}
  size: Size
