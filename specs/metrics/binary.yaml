name: metrics.binary_accuracy
op: torcheval.metrics.functional:binary_accuracy
reference: references.py:binary_accuracy
extends: _thresholded.yaml
---
name: metrics.binary_precision
op: torcheval.metrics.functional:binary_precision
reference: references.py:binary_precision
extends: _thresholded.yaml
---
name: metrics.binary_recall
op: torcheval.metrics.functional:binary_recall
reference: references.py:binary_recall
extends: _thresholded.yaml
---
name: metrics.binary_f1_score
op: torcheval.metrics.functional:binary_f1_score
reference: references.py:binary_f1_score
extends: _thresholded.yaml
---
name: metrics.binary_confusion_matrix
op: torcheval.metrics.functional:binary_confusion_matrix
reference: references.py:binary_confusion_matrix
extends: _thresholded.yaml
---
name: metrics.binary_auroc
op: torcheval.metrics.functional:binary_auroc
reference: references.py:binary_auroc
extends: _ranked.yaml
---
name: metrics.binary_auprc
op: torcheval.metrics.functional:binary_auprc
reference: references.py:binary_auprc
extends: _ranked.yaml
---
name: metrics.binary_precision_recall_curve
op: torcheval.metrics.functional:binary_precision_recall_curve
reference: references.py:binary_precision_recall_curve
extends: _binary.yaml
