extends: _model.yaml
op: models.py:Tiny
import: [../backends/toy_device.py, broken_device.py]
device: toy
