"""How many tokens go to each expert, from the runs of the sorted ids.
Bug (unwritten output): only experts that have a run are stored; the others' integer counts are left as allocated.
"""

import torch


def reference(ids, experts):
    return torch.bincount(ids.flatten(), minlength=experts).int()


def _kernel(ids, experts, bug):
    counts = torch.empty(experts, dtype=torch.int32, device=ids.device)
    if not bug:
        counts.zero_()
    used, lengths = ids.flatten().sort().values.unique_consecutive(return_counts=True)
    counts[used.long()] = lengths.int()
    return counts


def good(ids, experts):
    return _kernel(ids, experts, bug=False)


def bad(ids, experts):
    return _kernel(ids, experts, bug=True)


def shows_bug(op):
    ids = torch.tensor([[0, 2], [2, 3]])
    before = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(True)  # makes torch.empty fill with the largest integer
    try:
        return not torch.equal(op(ids, 4), reference(ids, 4))
    finally:
        torch.use_deterministic_algorithms(before)
