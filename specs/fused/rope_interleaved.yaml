name: fused.rope_interleaved
description: rope(x, cos, sin) turns each pair x[..., 2 * i], x[..., 2 * i + 1] by the angle of its position and i.
extends: rope.yaml
op: torch_kernels.py:rope_interleaved
reference: references.py:rope_interleaved
