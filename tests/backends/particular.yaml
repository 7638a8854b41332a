# What is particular to one backend.
name: past_the_recompile_limit
op: ops.py:differs_when_compiled
reference: ops.py:double_plus_one
dims: {N: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]}
inputs: {x: {shape: [N]}}
layout: contiguous
values: normal
backend: compile
---
name: right_gradients
op: torch.nn.functional.silu
inputs: {x: {shape: [3, 5]}}
grad: true
backend: compile
cases: 2
---
name: wrong_gradients
op: ops.py:wrong_backward
reference: ops.py:plain_double
inputs: {x: {shape: [1]}}
grad: true
backend: compile
cases: 2
---
name: custom_op
op: ops.py:custom_double
reference: ops.py:plain_double
inputs: {x: {shape: [3, 5]}}
backend: compile
cases: 2
---
name: complex
op: torch.add
inputs: {x: {shape: [3, 2]}, y: {shape: [2]}}
dtype: complex64
backend: onnxruntime
cases: 2
---
name: wrong_dtype
description: The exporter leaves out the cast back to float16.
op: torch.cumsum
inputs: {x: {shape: [1]}, dim: 0}
dtype: float16
backend: onnxruntime
cases: 2
---
name: internal_error
description: The exporter writes a graph that does not load.
op: torch.squeeze
inputs: {x: {shape: [2]}, dim: 0}
backend: onnxruntime
cases: 2
---
name: crash
op: torch.div
inputs: {x: {data: [-2147483648]}, y: {data: [-1]}}
kwargs: {rounding_mode: trunc}
dtype: int32
reference: ops.py:first
backend: executorch
---
name: invalid_graph
op: torch.softmax
inputs: {x: {shape: [3], range: [0, 5]}, dim: -1}
kwargs: {dtype: torch.float32}
dtype: int32
backend: onnxruntime
cases: 1
