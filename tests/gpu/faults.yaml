{extends: _double.yaml, name: far_read, op: "../triton_kernels/kernels.py:far_read", cases: 2}
---
{extends: _double.yaml, name: unmasked_store, op: "../triton_kernels/kernels.py:unmasked_store"}
---
{extends: _double.yaml, name: asserts, op: "ops.py:asserts_from_7", dims: {N: 1..12}, cases: 4}
---
{extends: _double.yaml, name: spins, op: "ops.py:spins_at_7", dims: {N: [6, 7]}, layout: contiguous, values: normal, cases: 2, timeout: 3}
