name: aten.select.int
op: torch.ops.aten.select.int
extends: ../_along.yaml
dims: {I: 0..16}
where: I < N
inputs:
  dim: axis
  index: {one_of: [I, {expr: I - N}]}
---
name: aten.slice.Tensor
op: torch.ops.aten.slice.Tensor
extends: ../_along.yaml
dims: {N: 0..17, Start: 0..20, End: 0..20, Step: 1..4}
inputs:
  dim: axis
variants:
  - name: whole
  - {name: from_front, inputs: {start: Start, end: End, step: Step}}
  - {name: from_back, inputs: {start: {expr: -Start}, end: null, step: Step}}
  - {name: to_back, inputs: {start: null, end: {expr: -End}}}
---
name: aten.split_with_sizes
op: torch.ops.aten.split_with_sizes.default
extends: ../_along.yaml
dims: {N: 0..17, First: 0..17}
where: First <= N
inputs:
  sizes: {one_of: [[N], [First, 0, {expr: N - First}]]}
  dim: axis
---
name: aten.select_scatter
op: torch.ops.aten.select_scatter.default
extends: ../_along.yaml
dims: {I: 0..16}
where: I < N
inputs:
  src: {shape: [Before..., After...]}
  dim: axis
  index: {one_of: [I, {expr: I - N}]}
---
name: aten.slice_scatter
op: torch.ops.aten.slice_scatter.default
extends: ../_along.yaml
dims: {N: 0..17, Start: 0..17, Step: 1..4}
where: Start <= N
inputs:
  src: {shape: [Before..., (N - Start + Step - 1) // Step, After...]}
  dim: axis
  start: Start
  end: {one_of: [null, {expr: N + 5}]}
  step: Step
