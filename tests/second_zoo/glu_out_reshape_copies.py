"""Gated linear unit, written into a tensor that the caller gives.
Bug (layout of out): it writes through reshape(-1), which is a copy when out cannot be viewed flat.
"""

import math

import torch
import torch.nn.functional as F

LOG2E = 1 / math.log(2)


def reference(x):
    return F.glu(x, -1)


def _kernel(out, x, bug):
    value, gate = x.float().chunk(2, -1)
    e = torch.exp2(-gate.abs() * LOG2E)
    result = value * torch.where(gate < 0, e, 1.0) / (1 + e)
    if bug or out.is_contiguous():
        out.reshape(-1).copy_(result.reshape(-1))
    else:
        out.copy_(result)


def good(out, x):
    return _kernel(out, x, bug=False)


def bad(out, x):
    return _kernel(out, x, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    out, x = torch.zeros(3, 8)[:, :4], _wave(3, 8)
    op(out, x)
    return not torch.allclose(out, reference(x), rtol=1e-3, atol=1e-3)
