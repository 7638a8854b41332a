"""Top-k by taking the maximum k times; the last of equal values goes first.
Bug (ties): the winner is struck out by value, so its equals go with it.
"""

import math

import torch


def reference(x, k):
    return tuple(torch.topk(x, k))


def _kernel(x, k, bug):
    work, picks = x.float().flip(1), []
    for _ in range(k):
        best, at = work.max(1, keepdim=True)
        work = work.masked_fill(work == best, -math.inf) if bug else work.scatter(1, at, -math.inf)
        picks.append(x.shape[1] - 1 - at)
    indices = torch.cat(picks, 1)
    return x.gather(1, indices), indices


def good(x, k):
    return _kernel(x, k, bug=False)


def bad(x, k):
    return _kernel(x, k, bug=True)


def shows_bug(op):
    x = torch.tensor([[2.0, 1.0, 2.0, 0.0]])
    return not torch.equal(op(x, 2)[0], reference(x, 2)[0])
