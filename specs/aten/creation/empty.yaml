# These hold no values, so only the tensor's form is checked.
name: aten.empty.memory_format
op: torch.ops.aten.empty.memory_format
extends: _sized.yaml
reference: none
guards: {unwritten: false, state: false}
check: checks.py:is_empty
variants:
  - name: contiguous
  - name: channels_last
    dims: {S: {rank: 4}}
    kwargs: {memory_format: torch.channels_last}
    skip:
      - {when: 'backend not in ("eager", "compile")', reason: an exported program keeps no strides}
---
name: aten.empty_strided
op: torch.ops.aten.empty_strided.default
extends: _factory.yaml
reference: none
guards: {unwritten: false, state: false}
check: checks.py:is_empty_strided
dims: {M: 0..9, N: 0..9, Gap: 0..3}
inputs:
  size: [M, N]
  stride: {one_of: [[{expr: N + Gap}, 1], [1, {expr: M + Gap}]]}
skip:
  - {when: 'backend not in ("eager", "compile")', reason: an exported program keeps no strides}
