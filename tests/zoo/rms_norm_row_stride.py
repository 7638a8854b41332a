"""RMS norm with per-lane partial sums and one final cast.
Bug (layout): it checks that columns are adjacent, then assumes that rows are N apart.
"""

import math

import torch
import torch.nn.functional as F

LANES = 64


def reference(x, weight, eps=1e-6):
    h = x.float()
    h = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + eps)
    return weight * h.to(x.dtype)


def _load(t, strides, offset):
    """Read t's shape from its storage as a pointer would. Reads past the end give zeros."""
    size = t.untyped_storage().nbytes() // t.element_size()
    memory = t.as_strided((size,), (1,), 0)
    end = offset + sum((n - 1) * s for n, s in zip(t.shape, strides, strict=False)) + 1
    if end > size:
        memory = torch.cat([memory, memory.new_zeros(end - size)])
    return memory.as_strided(t.shape, strides, offset)


def _kernel(x, weight, eps, bug):
    if x.stride(1) != 1:
        x = x.contiguous()
    rows, n = x.shape
    v = _load(x, (n if bug else x.stride(0), 1), x.storage_offset()).float()
    lanes = v.new_zeros(rows, LANES)
    for block in F.pad(v, (0, -n % LANES)).split(LANES, dim=1):
        lanes += block * block
    scale = torch.rsqrt(lanes.sum(1, keepdim=True) / n + eps)
    return (v * (scale * weight.float())).to(x.dtype)


def good(x, weight, eps=1e-6):
    return _kernel(x, weight, eps, bug=False)


def bad(x, weight, eps=1e-6):
    return _kernel(x, weight, eps, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    x, weight = _wave(4, 24)[:, :16], _wave(16)
    return not torch.allclose(op(x, weight), reference(x, weight), rtol=1e-3, atol=1e-3)
