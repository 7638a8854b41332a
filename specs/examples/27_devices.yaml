# With no `reference`, a torch op is compared with itself, run on the CPU in float64.
# That finds faults of a device, a layout or precision, but never a wrong formula.
description: The cases of a device that is absent are skipped.
op: torch.logsumexp
dims: {B: 1..8, N: 1..300}
inputs:
  x: {shape: [B, N]}
  dim: 1
device: [cpu, cuda]
backend: eager  # or compile, onnxruntime, executorch, xnnpack
tags: [reduction]  # tspec run --tag reduction
cases: 16
seed: 7
timeout: 30
