"""Negative log density of independent unit Gaussians, summed in blocks in the input's own precision.
Bug (small systematic error, float64): log(2 pi) / 2 is a float32 literal, which only float64 can tell.
"""

import math

import torch

BLOCK = 64


def reference(x):
    return (x.square() + math.log(2 * math.pi)).sum(-1) / 2


def _kernel(x, bug):
    constant = torch.tensor(0.9189385332046728, dtype=torch.float32 if bug else x.dtype).item()
    return sum((0.5 * block * block).sum(-1) for block in x.split(BLOCK, -1)) + x.shape[-1] * constant


def good(x):
    return _kernel(x, bug=False)


def bad(x):
    return _kernel(x, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    x = _wave(2, 8).double()
    return not torch.allclose(op(x), reference(x), rtol=1e-12, atol=0)
