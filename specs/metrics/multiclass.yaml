name: metrics.multiclass_accuracy
op: torcheval.metrics.functional:multiclass_accuracy
reference: references.py:multiclass_accuracy
extends: _multiclass.yaml
dims: {num_classes: 3..6}  # scikit-learn takes two classes for a binary task.
kwargs:
  k: {one_of: [1, 2]}
---
name: metrics.multiclass_precision
op: torcheval.metrics.functional:multiclass_precision
reference: references.py:multiclass_precision
extends: _multiclass.yaml
kwargs:
  num_classes: num_classes
  average: {one_of: [micro, macro, weighted, null]}
---
name: metrics.multiclass_recall
op: torcheval.metrics.functional:multiclass_recall
reference: references.py:multiclass_recall
extends: _multiclass.yaml
kwargs:
  num_classes: num_classes
  average: {one_of: [micro, macro, weighted, null]}
xfail:
  - when: average in ("macro", "weighted") and batch_size < 40
    reason: torcheval gives inf, or raises, when a class is neither a target nor a prediction
    strict: false
---
name: metrics.multiclass_f1_score
op: torcheval.metrics.functional:multiclass_f1_score
reference: references.py:multiclass_f1_score
extends: _multiclass.yaml
kwargs:
  num_classes: num_classes
  average: {one_of: [micro, macro, weighted, null]}
---
name: metrics.multiclass_confusion_matrix
op: torcheval.metrics.functional:multiclass_confusion_matrix
reference: references.py:multiclass_confusion_matrix
extends: _multiclass.yaml
kwargs:
  num_classes: num_classes
  normalize: {one_of: [null, pred, "true", all]}
---
name: metrics.multiclass_auroc
op: torcheval.metrics.functional:multiclass_auroc
reference: references.py:columns_auroc
extends: _multiclass.yaml
kwargs:
  num_classes: num_classes
  average: {one_of: [macro, null]}
---
name: metrics.multiclass_auprc
op: torcheval.metrics.functional:multiclass_auprc
reference: references.py:columns_auprc
extends: _multiclass.yaml
kwargs:
  num_classes: num_classes
  average: {one_of: [macro, null]}
---
name: metrics.multiclass_precision_recall_curve
op: torcheval.metrics.functional:multiclass_precision_recall_curve
reference: references.py:columns_precision_recall_curve
extends: _multiclass.yaml
