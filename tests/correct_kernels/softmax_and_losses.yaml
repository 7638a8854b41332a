name: softmax_and_losses.softmax
op: torch.softmax
reference: formulas.py:softmax
dims: {S: {rank: 1..3, size: 1..32}}
inputs:
  x: {shape: [S...]}
  dim: {dim_of: x}
dtype: [float32, float16, bfloat16, float64]
grad: true
---
name: softmax_and_losses.softmax_formula
op: formulas.py:softmax_float
reference: torch.softmax
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
  dim: -1
dtype: [float32, float16, bfloat16]
---
name: softmax_and_losses.softmax_refs
op: torch._refs:softmax
reference: formulas.py:softmax_float
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
  dim: -1
dtype: [float32, float16, bfloat16]
---
name: softmax_and_losses.softmax_scipy
op: with_scipy.py:native_softmax
reference: torch.softmax
requires: [scipy]
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
  dim: -1
dtype: [float32, float64]
---
name: softmax_and_losses.log_softmax
op: torch.log_softmax
reference: formulas.py:log_softmax
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
  dim: -1
dtype: [float32, float16, bfloat16, float64]
grad: true
---
name: softmax_and_losses.logsumexp
op: torch.logsumexp
reference: with_scipy.py:logsumexp
requires: [scipy]
dims: {B: 1..8, N: 1..2048}
inputs:
  x: {shape: [B, N]}
  dim: {dim_of: x}
dtype: [float32, float16, bfloat16, float64]
---
name: softmax_and_losses.cross_entropy
op: torch.nn.functional.cross_entropy
reference: formulas.py:cross_entropy_float
dims: {B: 1..32, V: 2..1024}
inputs:
  logits: {shape: [B, V]}
  target: {shape: [B], index_of: logits, along: 1}
kwargs: {label_smoothing: 0.0}
dtype: [float32, float16, bfloat16]
grad: true
---
name: softmax_and_losses.cross_entropy_smoothed
op: torch.nn.functional.cross_entropy
reference: formulas.py:cross_entropy_float
dims: {B: 1..32, V: 2..1024}
inputs:
  logits: {shape: [B, V]}
  target: {shape: [B], index_of: logits, along: 1}
kwargs: {label_smoothing: 0.1}
dtype: [float32, bfloat16]
grad: true
---
name: softmax_and_losses.binary_cross_entropy
op: torch.nn.functional.binary_cross_entropy_with_logits
reference: formulas.py:binary_cross_entropy
dims: {B: 1..16, N: 1..256}
inputs:
  logits: {shape: [B, N]}
  target: {shape: [B, N], range: [0, 1]}
grad: [logits]
dtype: [float32, float16, bfloat16, float64]
xfail:
  - when: (dtype == float16 or dtype == bfloat16) and tiny in values
    reason: torch rounds 1 - target to 16 bits, so a logit of -812 with a target of 0.0002 has the loss 0 and not 0.16
    within: {atol: 0.5, rtol: 0.01}
    strict: false
---
name: softmax_and_losses.huber_loss
op: torch.nn.functional.huber_loss
reference: formulas.py:huber
dims: {B: 1..8, N: 1..512}
inputs:
  x: {shape: [B, N]}
  y: {shape: [B, N]}
kwargs: {reduction: {one_of: [none, mean]}, delta: 1.0}
dtype: [float32, float16, bfloat16, float64]
grad: true
