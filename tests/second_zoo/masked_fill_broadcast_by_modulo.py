"""Masked fill over flat memory, with a shortcut for a mask that repeats.
Bug (broadcasting): the shortcut, index modulo the mask's size, is taken whenever the last dims match.
"""

import math

import torch


def reference(x, mask, value):
    return x.masked_fill(mask, value)


def _kernel(x, mask, value, bug):
    compared = min(1, mask.dim()) if bug else mask.dim()
    if mask.shape[mask.dim() - compared :] == x.shape[x.dim() - compared :]:
        flat = mask.reshape(-1)[torch.arange(x.numel(), device=x.device) % mask.numel()]
    else:
        flat = mask.expand(x.shape).reshape(-1)
    return torch.where(flat, value, x.reshape(-1)).reshape(x.shape)


def good(x, mask, value):
    return _kernel(x, mask, value, bug=False)


def bad(x, mask, value):
    return _kernel(x, mask, value, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    x, mask = _wave(2, 2, 3), torch.tensor([[[True, False, False]], [[False, False, True]]])
    return not torch.equal(op(x, mask, -1.0), reference(x, mask, -1.0))
