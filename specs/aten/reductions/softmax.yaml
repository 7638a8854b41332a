name: aten._softmax
op: torch.ops.aten._softmax.default
extends: _softmax.yaml
---
name: aten._log_softmax
op: torch.ops.aten._log_softmax.default
extends: _softmax.yaml
