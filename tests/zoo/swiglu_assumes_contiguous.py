"""SwiGLU, silu(gate) * up, in float32 with exp2.
Bug (layout): both inputs are read as if they were contiguous.
"""

import math

import torch
import torch.nn.functional as F

LOG2E = 1 / math.log(2)


def reference(gate, up):
    return F.silu(gate) * up


def _load(t, strides, offset):
    """Read t's shape from its storage as a pointer would. Reads past the end give zeros."""
    size = t.untyped_storage().nbytes() // t.element_size()
    memory = t.as_strided((size,), (1,), 0)
    end = offset + sum((n - 1) * s for n, s in zip(t.shape, strides, strict=False)) + 1
    if end > size:
        memory = torch.cat([memory, memory.new_zeros(end - size)])
    return memory.as_strided(t.shape, strides, offset)


def _dense_strides(t):
    return [math.prod(t.shape[i + 1 :]) for i in range(t.dim())]


def _kernel(gate, up, bug):
    g, u = (_load(t, _dense_strides(t) if bug else t.stride(), t.storage_offset()).float() for t in (gate, up))
    return (g * u / (1 + torch.exp2(-g * LOG2E))).to(gate.dtype)


def good(gate, up):
    return _kernel(gate, up, bug=False)


def bad(gate, up):
    return _kernel(gate, up, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    gate, up = _wave(4, 16).chunk(2, dim=-1)
    return not torch.allclose(op(gate, up), reference(gate, up), rtol=1e-3, atol=1e-3)
