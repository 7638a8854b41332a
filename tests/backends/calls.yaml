# Forms of call that every backend must carry, and faults that it must not hide.
name: nested
op: ops.py:nested
reference: self
inputs:
  pair: [{shape: [5]}, {shape: [5]}]
  scale: 2.0
kwargs: {bias: null, dtype: torch.float64}
values: normal
---
name: in_place
op: torch.Tensor.add_
inputs:
  x: {shape: [2, 3], role: inout}
  y: {shape: [3]}
---
name: out
op: ops.py:double_into
reference: ops.py:plain_double
inputs:
  x: {shape: [4]}
  out: {shape: [4], role: out}
---
name: scalars_that_compare_equal
op: torch.ops.aten.add.Tensor
inputs:
  x: {shape: [4]}
  y: {one_of: [1, 1.0, true]}
dtype: int64
---
name: one_tensor_or_two
op: torch.sub
inputs:
  x: {shape: [4]}
  y: {one_of: [{same_as: x}, {shape: [4]}, {same_as: x}]}
---
name: always_raises
op: ops.py:picky
reference: ops.py:identity
inputs:
  x: {shape: [1]}
---
name: changes_its_input
op: torch.Tensor.neg_
reference: torch.neg
inputs:
  x: {shape: [4]}
values: normal
