"""Linear upsampling by two, as a blend of each sample with its neighbours.
Bug (out-of-bounds read): the last sample's right neighbour is loaded, and only then given a weight of 0.
"""

import math

import torch
import torch.nn.functional as F


def reference(x):
    return F.interpolate(x[None], scale_factor=2, mode="linear")[0]


def _load(t, strides, offset):
    """Read t's shape from its storage as a pointer would. Reads past the end give zeros."""
    size = t.untyped_storage().nbytes() // t.element_size()
    memory = t.as_strided((size,), (1,), 0)
    end = offset + sum((n - 1) * s for n, s in zip(t.shape, strides, strict=True)) + 1
    if end > size:
        memory = torch.cat([memory, memory.new_zeros(end - size)])
    return memory.as_strided(t.shape, strides, offset)


def _kernel(x, bug):
    v = x.float()
    left = torch.cat([v[:, :1], v[:, :-1]], 1)
    right = _load(x, x.stride(), x.storage_offset() + x.stride(1)).float() if bug else F.pad(v[:, 1:], (0, 1))
    share = v.new_full(v.shape[1:], 0.25)
    share[-1] = 0
    return torch.stack([0.75 * v + 0.25 * left, (1 - share) * v + share * right], -1).flatten(1).to(x.dtype)


def good(x):
    return _kernel(x, bug=False)


def bad(x):
    return _kernel(x, bug=True)


def shows_bug(op):
    x = torch.tensor([1.0, 2.0, 3.0, math.nan])[None, :3]
    return not torch.allclose(op(x), reference(x), rtol=1e-3, atol=1e-3)
