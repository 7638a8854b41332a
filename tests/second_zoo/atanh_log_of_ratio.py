"""Inverse hyperbolic tangent from one log1p.
Bug (overflow, cancellation or eps): it takes log((1 + x) / (1 - x)), and 1 + x rounds a small x away.
"""

import torch


def reference(x):
    return torch.atanh(x)


def _kernel(x, bug):
    v = x.float()
    a = v.abs()
    twice = torch.log((1 + a) / (1 - a)) if bug else torch.log1p(2 * a / (1 - a))
    return torch.copysign(0.5 * twice, v).to(x.dtype)


def good(x):
    return _kernel(x, bug=False)


def bad(x):
    return _kernel(x, bug=True)


def shows_bug(op):
    x = torch.tensor([[1e-6, -3e-5, 0.5]])
    return not torch.allclose(op(x), reference(x), rtol=1e-5, atol=0)
