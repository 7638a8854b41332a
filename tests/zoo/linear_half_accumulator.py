"""Linear layer, x @ weight.T, tiled over K.
Bug (half-precision accumulation): the running sum is stored in the input's dtype between tiles.
"""

import torch
import torch.nn.functional as F

TILE = 16


def reference(x, weight):
    return F.linear(x, weight)


def _kernel(x, weight, bug):
    acc = x.new_zeros(x.shape[0], weight.shape[0], dtype=torch.float32)
    for left, right in zip(x.float().split(TILE, dim=1), weight.float().split(TILE, dim=1), strict=False):
        acc += left @ right.t()
        if bug:
            acc = acc.to(x.dtype).float()
    return acc.to(x.dtype)


def good(x, weight):
    return _kernel(x, weight, bug=False)


def bad(x, weight):
    return _kernel(x, weight, bug=True)


def shows_bug(op):
    x = torch.full((2, 1024), 1.125, dtype=torch.bfloat16)
    weight = torch.ones(2, 1024, dtype=torch.bfloat16)
    return not torch.allclose(op(x, weight), reference(x, weight), rtol=2e-2, atol=2e-2)
