"""Row-wise dot product, split into up to eight parts that meet in a workspace kept between calls.
Bug (state across calls): all eight slots are added, though a short row leaves some as a longer one wrote them.
"""

import math

import torch

SLOTS = 8
CHUNK = 256
_WORKSPACES = {}


def reference(a, b):
    return torch.einsum("bn,bn->b", a, b)


def _kernel(a, b, bug):
    key = a.shape[0], a.device, bug
    if key not in _WORKSPACES:
        _WORKSPACES[key] = a.new_zeros(SLOTS, a.shape[0], dtype=torch.float32)
    workspace = _WORKSPACES[key]
    parts = (a.float() * b.float()).split(max(CHUNK, -(-a.shape[1] // SLOTS)), 1)
    for slot, part in enumerate(parts):
        workspace[slot] = part.sum(1)
    return workspace[: SLOTS if bug else len(parts)].sum(0).to(a.dtype)


def good(a, b):
    return _kernel(a, b, bug=False)


def bad(a, b):
    return _kernel(a, b, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    long, short = _wave(2, 600), _wave(2, 8)
    _WORKSPACES.clear()
    op(long, long)
    second = op(short, short)
    _WORKSPACES.clear()
    return not torch.allclose(second, reference(short, short), rtol=1e-3, atol=1e-3)
