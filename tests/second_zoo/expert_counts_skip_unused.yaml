name: expert_counts_skip_unused.good
op: expert_counts_skip_unused.py:good
reference: expert_counts_skip_unused.py:reference
dims: {T: 1..512, K: 1..4, E: 2..64}
inputs:
  ids: {shape: [T, K], range: [0, E - 1]}
  experts: E
dtype: [int32, int64]
---
name: expert_counts_skip_unused.bad
op: expert_counts_skip_unused.py:bad
reference: expert_counts_skip_unused.py:reference
dims: {T: 1..512, K: 1..4, E: 2..64}
inputs:
  ids: {shape: [T, K], range: [0, E - 1]}
  experts: E
dtype: [int32, int64]
