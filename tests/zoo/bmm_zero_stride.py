"""Batched matmul, tiled over K with a float32 accumulator.
Bug (layout): a stride of 0 is taken to mean "not given" and replaced by the dense one.
"""

import math

import torch

TILE = 16


def reference(a, b):
    return torch.bmm(a, b)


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


def _kernel(a, b, bug):
    def operand(t):
        strides = t.stride()
        if bug:
            strides = [s or dense for s, dense in zip(strides, _dense_strides(t), strict=False)]
        return _load(t, strides, t.storage_offset()).float()

    left, right = operand(a), operand(b)
    acc = left.new_zeros(a.shape[0], a.shape[1], b.shape[2])
    for k in range(0, a.shape[2], TILE):
        acc += left[:, :, k : k + TILE] @ right[:, k : k + TILE]
    return acc.to(a.dtype)


def good(a, b):
    return _kernel(a, b, bug=False)


def bad(a, b):
    return _kernel(a, b, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    a, b = _wave(3, 4, 8), _wave(1, 8, 4).expand(3, 8, 4)
    return not torch.allclose(op(a, b), reference(a, b), rtol=1e-3, atol=1e-3)
