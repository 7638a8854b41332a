"""A linear layer with unit-norm weight rows; the inverse norms are cached.
Bug (state across calls): the cache trusts the weight's address and shape, so a weight updated in place keeps old norms.
"""

import math

import torch
import torch.nn.functional as F

_CACHE = {}


def reference(x, weight):
    return F.linear(x.double(), F.normalize(weight.double(), dim=1)).to(x.dtype)


def _kernel(x, weight, bug):
    w = weight.float()
    key = weight.data_ptr(), weight.shape, weight.stride(), weight.dtype
    entry = _CACHE.get(bug)
    if entry is None or entry[0] != key or not (bug or torch.equal(entry[1], w)):
        entry = _CACHE[bug] = key, w.clone(), (w * w).sum(1).sqrt().clamp_min(1e-12).reciprocal()
    return (x.float() @ w.t() * entry[2]).to(x.dtype)


def good(x, weight):
    return _kernel(x, weight, bug=False)


def bad(x, weight):
    return _kernel(x, weight, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    x, weight = _wave(2, 8), _wave(4, 8)
    _CACHE.clear()
    op(x, weight)
    second = op(x, weight.mul_(2))
    _CACHE.clear()
    return not torch.allclose(second, reference(x, weight), rtol=1e-3, atol=1e-3)
