name: metrics.multilabel_accuracy
op: torcheval.metrics.functional:multilabel_accuracy
reference: references.py:multilabel_accuracy
extends: _multilabel.yaml
kwargs:
  threshold: {one_of: [0.5, 0.75]}
  criteria: {one_of: [exact_match, hamming]}
---
name: metrics.multilabel_auprc
op: torcheval.metrics.functional:multilabel_auprc
reference: references.py:columns_auprc
extends: _multilabel.yaml
kwargs:
  num_labels: num_labels
  average: {one_of: [macro, null]}
---
name: metrics.multilabel_precision_recall_curve
op: torcheval.metrics.functional:multilabel_precision_recall_curve
reference: references.py:columns_precision_recall_curve
extends: _multilabel.yaml
---
name: metrics.topk_multilabel_accuracy
op: torcheval.metrics.functional:topk_multilabel_accuracy
reference: references.py:topk_multilabel_accuracy
extends: _multilabel.yaml
dims: {num_labels: 3..5}
kwargs:
  k: {one_of: [2, 3]}
  criteria: {one_of: [exact_match, hamming]}
