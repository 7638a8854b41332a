"""Squared distances between two sets of points, accumulated over tiles of features.
Bug (overflow, cancellation or eps): it uses |a|^2 + |b|^2 - 2ab, which cancels for points far from the origin.
"""

import math

import torch

TILE = 8


def reference(a, b):
    return (a[:, None] - b[None]).square().sum(-1)


def _kernel(a, b, bug):
    acc = a.new_zeros(a.shape[0], b.shape[0], dtype=torch.float32)
    for left, right in zip(a.float().split(TILE, 1), b.float().split(TILE, 1), strict=True):
        if bug:
            acc += left.square().sum(1, keepdim=True) + right.square().sum(1) - 2 * left @ right.t()
        else:
            gap = left[:, None] - right
            acc += (gap * gap).sum(-1)
    return acc.clamp_min(0).to(a.dtype)


def good(a, b):
    return _kernel(a, b, bug=False)


def bad(a, b):
    return _kernel(a, b, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    a, b = _wave(4, 8) + 100, _wave(8, 3).t() + 100
    return not torch.allclose(op(a, b), reference(a, b), rtol=1e-4, atol=1e-4)
