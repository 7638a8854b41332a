"""Softplus as max(x, 0) + log1p(exp(-|x|)).
Bug (layout): strides are honoured, but reading starts at the storage's base, not the view's.
"""

import math

import torch
import torch.nn.functional as F

LOG2E = 1 / math.log(2)


def reference(x):
    return F.softplus(x)


def _load(t, strides, offset):
    """Read t's shape from its storage as a pointer would. Reads past the end give zeros."""
    size = t.untyped_storage().nbytes() // t.element_size()
    memory = t.as_strided((size,), (1,), 0)
    end = offset + sum((n - 1) * s for n, s in zip(t.shape, strides, strict=False)) + 1
    if end > size:
        memory = torch.cat([memory, memory.new_zeros(end - size)])
    return memory.as_strided(t.shape, strides, offset)


def _kernel(x, bug):
    v = _load(x, x.stride(), 0 if bug else x.storage_offset()).float()
    return (v.clamp_min(0) + torch.log1p(torch.exp2(-v.abs() * LOG2E))).to(x.dtype)


def good(x):
    return _kernel(x, bug=False)


def bad(x):
    return _kernel(x, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    x = _wave(5, 8)[1:]
    return not torch.allclose(op(x), reference(x), rtol=1e-3, atol=1e-3)
