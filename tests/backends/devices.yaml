{extends: _device.yaml, name: right, op: "ops.py:double_on_device", grad: true}
---
{extends: _device.yaml, name: wrong, op: "ops.py:triple"}
---
{extends: _device.yaml, name: wrong_device, op: "ops.py:double_on_cpu"}
---
{extends: _device.yaml, name: changed_input, op: "ops.py:double_and_clear"}
---
{extends: _device.yaml, name: wrote_outside, op: "ops.py:double_and_overrun", layout: contiguous}
---
{extends: _device.yaml, name: unwritten, op: "ops.py:double_but_the_last"}
---
{extends: _device.yaml, name: exported, op: "ops.py:plain_double", backend: onnxruntime}
---
{extends: _device.yaml, name: lazy_right, op: "ops.py:double_on_device", device: lazy, import: lazy_device.py}
---
{extends: _device.yaml, name: lazy_wrong, op: "ops.py:triple", device: lazy, import: lazy_device.py}
---
name: module
import: toy_device.py
op: torch.nn.Linear
init: {in_features: 5, out_features: 3}
inputs: {x: {shape: [2, 5]}}
device: toy
cases: 8
