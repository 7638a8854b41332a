name: metrics.binary_binned_auroc
op: torcheval.metrics.functional:binary_binned_auroc
reference: references.py:binary_binned_auroc
extends: _binned.yaml
dims: {num_tasks: 1..3}
kwargs: {num_tasks: num_tasks}
---
name: metrics.binary_binned_auprc
op: torcheval.metrics.functional:binary_binned_auprc
reference: references.py:binary_binned_auprc
extends: _binned.yaml
dims: {num_tasks: 1..3}
kwargs: {num_tasks: num_tasks}
---
name: metrics.binary_binned_precision_recall_curve
op: torcheval.metrics.functional:binary_binned_precision_recall_curve
reference: references.py:binary_binned_precision_recall_curve
extends: _binned.yaml
---
name: metrics.multiclass_binned_auroc
op: torcheval.metrics.functional:multiclass_binned_auroc
reference: references.py:columns_binned_auroc
extends: _multiclass.yaml
kwargs:
  num_classes: num_classes
  average: {one_of: [macro, null]}
  threshold: {data: [0, 0.125, 0.5, 0.7, 1]}
xfail:
  - reason: torcheval 0.0.7 sums over classes in place of samples, and so gives one AUROC for each sample
---
name: metrics.multiclass_binned_auprc
op: torcheval.metrics.functional:multiclass_binned_auprc
reference: references.py:columns_binned_auprc
extends: _multiclass.yaml
kwargs:
  num_classes: num_classes
  average: {one_of: [macro, null]}
  threshold: {data: [0, 0.125, 0.5, 0.7, 1]}
---
name: metrics.multilabel_binned_auprc
op: torcheval.metrics.functional:multilabel_binned_auprc
reference: references.py:columns_binned_auprc
extends: _multilabel.yaml
kwargs:
  num_labels: num_labels
  average: {one_of: [macro, null]}
  threshold: {data: [0, 0.125, 0.5, 0.7, 1]}
---
name: metrics.multiclass_binned_precision_recall_curve
op: torcheval.metrics.functional:multiclass_binned_precision_recall_curve
reference: references.py:columns_binned_precision_recall_curve
extends: _multiclass.yaml
kwargs:
  threshold: {data: [0, 0.125, 0.5, 0.7, 1]}
---
name: metrics.multilabel_binned_precision_recall_curve
op: torcheval.metrics.functional:multilabel_binned_precision_recall_curve
reference: references.py:columns_binned_precision_recall_curve
extends: _multilabel.yaml
kwargs:
  threshold: {data: [0, 0.125, 0.5, 0.7, 1]}
