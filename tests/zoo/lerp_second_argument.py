"""Linear interpolation as a weighted sum of its two ends.
Bug (layout): only the first argument's layout is checked before the flat fast path.
"""

import math

import torch


def reference(start, end, weight):
    return torch.lerp(start, end, weight)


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


def _kernel(start, end, weight, bug):
    if start.is_contiguous() and (bug or end.is_contiguous()):
        a, b = (_load(t, _dense_strides(t), t.storage_offset()) for t in (start, end))
    else:
        a, b = start.contiguous(), end.contiguous()
    return ((1 - weight) * a.float() + weight * b.float()).to(start.dtype)


def good(start, end, weight):
    return _kernel(start, end, weight, bug=False)


def bad(start, end, weight):
    return _kernel(start, end, weight, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    start, end = _wave(4, 8), _wave(8, 4).t()
    return not torch.allclose(op(start, end, 0.3), reference(start, end, 0.3), rtol=1e-3, atol=1e-3)
