"""The floor of the mean of two integers, without widening.
Bug (integer semantics): the sum is taken first, and wraps when both are near an end of the dtype's range.
"""

import torch


def reference(a, b):
    return torch.div(a.long() + b.long(), 2, rounding_mode="floor").to(a.dtype)


def _kernel(a, b, bug):
    return (a + b) >> 1 if bug else (a & b) + ((a ^ b) >> 1)


def good(a, b):
    return _kernel(a, b, bug=False)


def bad(a, b):
    return _kernel(a, b, bug=True)


def shows_bug(op):
    a = torch.tensor([[3, 30000]], dtype=torch.int16)
    return not torch.equal(op(a, a), reference(a, a))
