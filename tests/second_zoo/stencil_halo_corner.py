"""A 3x3 filter over 32x32 tiles, each loaded with a halo of one pixel.
Bug (tile edge): the halo's bottom right corner is never loaded, so one pixel of each inner tile lacks a tap.
"""

import math

import torch
import torch.nn.functional as F

TILE = 32


def reference(x, taps):
    return F.conv2d(x[:, None], taps[None, None], padding=1)[:, 0]


def _kernel(x, taps, bug):
    padded, weights = F.pad(x.float(), (1, 1, 1, 1)), taps.float().tolist()
    out = x.new_empty(x.shape)
    for i in range(0, x.shape[1], TILE):
        for j in range(0, x.shape[2], TILE):
            tile = padded[:, i : i + TILE + 2, j : j + TILE + 2].clone()
            if bug:
                tile[:, -1, -1] = 0
            h, w = tile.shape[1] - 2, tile.shape[2] - 2
            acc = sum(weights[r][c] * tile[:, r : r + h, c : c + w] for c in range(3) for r in range(3))
            out[:, i : i + h, j : j + w] = acc
    return out


def good(x, taps):
    return _kernel(x, taps, bug=False)


def bad(x, taps):
    return _kernel(x, taps, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    x, taps = _wave(1, 33, 33) + 2, torch.ones(3, 3)
    return not torch.allclose(op(x, taps), reference(x, taps), rtol=1e-3, atol=1e-3)
