"""Asymmetric uint8 quantisation of each row; returns the codes, the scales and the zero points.
Bug (quantiser): the top of the range is not raised to 0, so a negative row gets a wrong scale and a clipped zero point.
"""

import math

import torch


def reference(x):
    v = x.float()
    low, high = v.amin(-1, keepdim=True).clamp_max(0), v.amax(-1, keepdim=True).clamp_min(0)
    scale = ((high - low) / 255).clamp_min(1e-8)
    zero = torch.round(-low / scale).clamp(0, 255)
    return torch.round(v / scale - low / scale).clamp(0, 255).to(torch.uint8), scale[:, 0], zero[:, 0].to(torch.uint8)


def _kernel(x, bug):
    v = x.float()
    low, high = torch.aminmax(v, dim=-1, keepdim=True)
    low, high = low.clamp_max(0), high if bug else high.clamp_min(0)
    scale = ((high - low) * (1 / 255)).clamp_min(1e-8)
    inverse = scale.reciprocal()
    codes, zero = (torch.round(t * inverse).clamp(0, 255).to(torch.uint8) for t in (v - low, -low))
    return codes, scale[:, 0], zero[:, 0]


def good(x):
    return _kernel(x, bug=False)


def bad(x):
    return _kernel(x, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    x = _wave(2, 8) - 3
    return bool((op(x)[0].int() - reference(x)[0].int()).abs().max() > 1)
