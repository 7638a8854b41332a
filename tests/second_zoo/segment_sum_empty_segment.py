"""Sums of consecutive rows, between given offsets, added one row at a time.
Bug (empty or size 1): the sum starts from the segment's first row, so an empty segment gets its neighbour's.
"""

import itertools
import math

import torch


def offsets(T, S, generator, device):
    cuts = torch.randint(0, T + 1, (S - 1,), generator=generator, device=generator.device).sort().values
    return torch.cat([cuts.new_zeros(1), cuts, cuts.new_full((1,), T)]).to(device)


def reference(x, bounds):
    return torch.stack([part.sum(0) for part in x.split(bounds.diff().tolist())])


def _kernel(x, bounds, bug):
    rows, sums = x.float().unbind(0), []
    for start, end in itertools.pairwise(bounds.tolist()):
        first = rows[min(start, len(rows) - 1)]
        acc = first if bug or end > start else torch.zeros_like(first)
        for row in rows[start + 1 : end]:
            acc = acc + row
        sums.append(acc)
    return torch.stack(sums).to(x.dtype)


def good(x, bounds):
    return _kernel(x, bounds, bug=False)


def bad(x, bounds):
    return _kernel(x, bounds, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    x, bounds = _wave(5, 3), torch.tensor([0, 2, 2, 5])
    return not torch.allclose(op(x, bounds), reference(x, bounds), rtol=1e-3, atol=1e-3)
