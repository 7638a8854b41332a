"""Sliding-window causal attention that visits only the key blocks in reach; weights are rounded to v's dtype.
Bug (block tail): the first key block is found from a window one too short, which drops a key when it ends a block.
"""

import math

import torch
import torch.nn.functional as F

LOG2E = 1 / math.log(2)
BLOCK = 16


def reference(q, k, v, window):
    steps = torch.arange(q.shape[1], device=q.device)
    lag = steps[:, None] - steps
    return F.scaled_dot_product_attention(q, k, v, attn_mask=(lag >= 0) & (lag < window))


def _kernel(q, k, v, window, bug):
    steps, tiles = torch.arange(q.shape[1], device=q.device), []
    for at in range(0, q.shape[1], BLOCK):
        oldest = at - window + (2 if bug else 1)
        rows, keys = slice(at, at + BLOCK), slice(max(0, oldest) // BLOCK * BLOCK, at + BLOCK)
        scores = q[:, rows].float() @ k[:, keys].float().mT
        lag = steps[rows, None] - steps[keys]
        scores = scores.masked_fill((lag < 0) | (lag >= window), -math.inf)
        p = torch.exp2((scores - scores.amax(-1, keepdim=True)) * (LOG2E / math.sqrt(q.shape[-1])))
        tiles.append(p.to(v.dtype).float() @ v[:, keys].float() / p.sum(-1, keepdim=True))
    return torch.cat(tiles, 1).to(q.dtype)


def good(q, k, v, window):
    return _kernel(q, k, v, window, bug=False)


def bad(q, k, v, window):
    return _kernel(q, k, v, window, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    q = _wave(1, 20, 4)
    return not torch.allclose(op(q, q, q, 2), reference(q, q, q, 2), rtol=1e-3, atol=1e-3)
