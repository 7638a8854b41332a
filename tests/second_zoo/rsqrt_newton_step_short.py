"""Reciprocal square root from a bit-trick guess and Newton steps.
Bug (small systematic error): it stops after two steps, up to 5e-6 below the answer.
"""

import torch


def reference(x):
    return torch.rsqrt(x)


def _kernel(x, bug):
    v = x.float().contiguous()
    small = v < 2.0**-100  # the guess needs a normal number
    v = torch.where(small, v * 2.0**64, v)
    y = (0x5F3759DF - (v.view(torch.int32) >> 1)).view(torch.float32)
    for _ in range(2 if bug else 3):
        y = y + y * (0.5 - 0.5 * (v * y) * y)
    return torch.where(small, y * 2.0**32, y).to(x.dtype)


def good(x):
    return _kernel(x, bug=False)


def bad(x):
    return _kernel(x, bug=True)


def shows_bug(op):
    x = torch.linspace(1, 4, 64)[None]
    return not torch.allclose(op(x), reference(x), rtol=1e-6, atol=0)
