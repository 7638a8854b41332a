name: metrics.binary_auroc
op: torcheval.metrics.functional:binary_auroc
reference: with_sklearn.py:auroc
requires: [torcheval, sklearn]
dims: {N: 2..512}
inputs:
  scores: {shape: [N], range: [0, 1]}
  target: {make: with_sklearn.py:both_classes}
dtype: [float32, float64]
---
name: metrics.binary_auprc
op: torcheval.metrics.functional:binary_auprc
reference: with_sklearn.py:average_precision
requires: [torcheval, sklearn]
dims: {N: 2..512}
inputs:
  scores: {shape: [N], range: [0, 1]}
  target: {make: with_sklearn.py:both_classes}
dtype: float32
---
name: metrics.multiclass_accuracy
op: torcheval.metrics.functional:multiclass_accuracy
reference: with_sklearn.py:accuracy
requires: [torcheval, sklearn]
dims: {N: 1..256, C: 2..10}
inputs:
  scores: {shape: [N, C]}
  target: {shape: [N], index_of: scores, along: 1}
dtype: [float32, float16, bfloat16]
---
name: metrics.mean_squared_error
op: torcheval.metrics.functional:mean_squared_error
reference: with_sklearn.py:mean_squared_error
requires: [torcheval, sklearn]
dims: {B: 1..256, N: 1..8}
inputs:
  x: {shape: [B, N]}
  target: {shape: [B, N]}
dtype: float32
