{extends: _double.yaml, name: compiles_for_longer_than_its_timeout, op: "../triton_kernels/kernels.py:right", timeout: 0.5}
---
{extends: _double.yaml, name: each_device, op: "ops.py:on_the_current_device", device: ["cuda:1", cuda, "cuda:0"]}
---
name: matmul_with_a_long_sum
op: torch.matmul
dims: {M: 1..16, K: 4096..65536, N: 1..16}
inputs: {a: {shape: [M, K]}, b: {shape: [K, N]}}
dtype: [float32, float16, bfloat16]
device: cuda
cases: 24
---
name: missing_kernel
op: torch.matmul
inputs: {a: {shape: [3, 3], range: [0, 9]}, b: {shape: [3, 3], range: [0, 9]}}
dtype: [float32, int64]
device: cuda
cases: 2
---
name: size_of_a_model
op: ops.py:rms_norm
reference: ops.py:plain_rms_norm
inputs: {x: {shape: [4096, 4096]}, weight: {shape: [4096]}}
dtype: bfloat16
grad: true
device: cuda
