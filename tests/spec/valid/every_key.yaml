version: 1
name: every key
description: Uses each key of a spec once.
tags: [slow, 2024]
op: kernels.py:Block
reference: {op: kernels.py:Plain, device: same, dtype: Double, takes: [x, N], init: {width: N}}
init: {width: N, bias: true}
module: {parameters: keep, mode: train}
dims: {B: 8, L: [1, 4..6, 4], N: 1 .. 4096, S: {rank: 0..4, size: [1, 8]}}
where: [N % 8 == 0, "len(S) in [1, 2]"]
let: {scale: {expr: N ** -0.5}}
inputs:
  x: {shape: [B, N]}
kwargs: {factor: scale}
dtype: [FP32, torch.float16, Half, bf16]
device: [CPU, cuda:1, auto, my_chip]
backend: [eager, xnnpack, kernels.py:lower]
layout: [padded, {order: [1, 0]}]
values: all
tolerance: {fp16: {rtol: 1e-3}, bfloat16: 0.01, float64: exact, default: {ulps: 2, snr_db: 40}}
outputs:
  - ignore
  - {tolerance: auto, shape: [B], dtype: Long, max_rank: 1, index_of: x, along: -1, ties: any}
  - {data: [], shape: [0, 3]}
guards: {unwritten: false, state: true}
allow_tf32: true
check: pkg.checks:Sorted.holds
grad: [x, weight]
upstream: [{shape: [B, N], layout: expanded}]
before:
  - inputs: {x: {shape: [1, N]}}
skip: {when: device == cuda and special in values, reason: not yet}
xfail: [{reason: known, strict: false}]
import: [my_ops, kernels.py]
requires: scipy.special
cases: 1_000
seed: 7
timeout: 2.5
