"""How many places of each row a mask leaves out, counted in four byte-wide lanes.
Bug (integer semantics): the lanes are emptied every 256 steps, one too late for a lane that counts at every step.
"""

import torch
import torch.nn.functional as F

LANES = 4


def reference(keep):
    return keep.shape[-1] - keep.sum(-1)


def _kernel(keep, bug):
    hits = F.pad((~keep).to(torch.uint8), (0, -keep.shape[1] % LANES)).unflatten(1, (-1, LANES))
    return sum(run.sum(1, dtype=torch.uint8).long().sum(1) for run in hits.split(256 if bug else 255, 1))


def good(keep):
    return _kernel(keep, bug=False)


def bad(keep):
    return _kernel(keep, bug=True)


def shows_bug(op):
    keep = torch.zeros(1, 1024, dtype=torch.bool)
    return not torch.equal(op(keep), reference(keep))
