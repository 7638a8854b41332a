name: executorch_norm
extends: _model.yaml
op: models.py:Shifted
backend: executorch
---
name: onnxruntime_expm1
extends: _model.yaml
op: models.py:Tiny
backend: onnxruntime
