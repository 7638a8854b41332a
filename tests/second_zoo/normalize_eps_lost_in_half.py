"""Rows scaled to unit L1 norm, with a floor under the norm.
Bug (half precision): the floor is cast to the input's dtype, where float16 makes it 0, so a zero row gives NaN.
"""

import torch
import torch.nn.functional as F

BLOCK = 128


def reference(x, eps=1e-12):
    return F.normalize(x.float(), p=1, dim=-1, eps=eps).to(x.dtype)


def _kernel(x, eps, bug):
    v = x.float()
    norm = sum(block.abs().sum(-1, keepdim=True) for block in v.split(BLOCK, -1))
    floor = x.new_tensor(eps).float() if bug else v.new_tensor(eps)
    return (v * torch.maximum(norm, floor).reciprocal()).to(x.dtype)


def good(x, eps=1e-12):
    return _kernel(x, eps, bug=False)


def bad(x, eps=1e-12):
    return _kernel(x, eps, bug=True)


def shows_bug(op):
    x = torch.tensor([[1.0, -3.0], [0.0, 0.0]], dtype=torch.float16)
    return not torch.allclose(op(x), reference(x), rtol=1e-2, atol=1e-2)
