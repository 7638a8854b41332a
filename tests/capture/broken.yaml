name: dispatch_mode
extends: _model.yaml
op: models.py:Awkward
backend: broken_backends.py:bad_tanh
inputs: {x: {shape: [2, 4, 6]}}
---
name: in_place
extends: _model.yaml
op: models.py:Awkward
backend: broken_backends.py:bad_relu_in_place
inputs: {x: {shape: [2, 4, 6]}}
---
name: not_exportable
extends: _model.yaml
op: models.py:branching
backend: broken_backends.py:bad_tanh
---
name: function_mode
extends: _model.yaml
op: models.py:Net
backend: broken_backends.py:rough_gelu_function
---
name: swapped_submodule
extends: _model.yaml
op: models.py:Net
backend: broken_backends.py:swaps_second_norm
---
name: rewritten_graph
extends: _model.yaml
op: models.py:gated
backend: broken_backends.py:rewrites_gelu
---
name: gradient
extends: _model.yaml
op: models.py:gated
backend: broken_backends.py:bad_gelu_backward
grad: true
---
name: crash
extends: _model.yaml
op: models.py:chain
backend: broken_backends.py:crashes_in_relu
---
name: fusion
extends: _model.yaml
op: models.py:chain
backend: broken_backends.py:fuses_add_and_relu
---
name: accumulated
extends: _model.yaml
op: models.py:gated
backend: broken_backends.py:drifting
tolerance: {rtol: 1.4e-3, atol: 1e-3}
inputs: {x: {range: [3, 9]}}
---
name: other_module
extends: _model.yaml
op: models.py:NetWithUnbiasedNorm
reference: models.py:Net
---
name: other_op
extends: _model.yaml
op: models.py:gated_roughly
reference: models.py:gated
---
name: other_graph
extends: _model.yaml
op: models.py:gated_too_much
reference: models.py:gated
---
name: unlike
extends: _model.yaml
op: models.py:gated_by_a_constant
reference: models.py:gated
---
name: crash_in_eager
extends: _model.yaml
op: models.py:crashing
reference: models.py:gated
---
name: sound
extends: _model.yaml
op: models.py:Net
