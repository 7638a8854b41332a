"""Fast Walsh-Hadamard transform, with the result staged in a buffer that is kept between calls.
Bug (aliasing): the buffer itself is returned, so the next call of that shape overwrites an earlier result.
"""

import math

import torch

_BUFFERS = {}


def reference(x):
    matrix = x.new_ones(1, 1)
    while len(matrix) < x.shape[-1]:
        matrix = torch.kron(x.new_tensor([[1, 1], [1, -1]]), matrix)
    return x @ matrix


def _kernel(x, bug):
    v, span = x.float(), 1
    while span < x.shape[-1]:
        a, b = v.reshape(x.shape[0], -1, 2, span).unbind(2)
        v, span = torch.stack([a + b, a - b], 2), span * 2
    key = x.shape, x.dtype, x.device, bug
    if key not in _BUFFERS:
        _BUFFERS[key] = x.new_empty(x.shape)
    staged = _BUFFERS[key].copy_(v.reshape(x.shape))
    return staged if bug else staged.clone()


def good(x):
    return _kernel(x, bug=False)


def bad(x):
    return _kernel(x, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    x = _wave(2, 8)
    first = op(x)
    op(x + 1)
    return not torch.allclose(first, reference(x), rtol=1e-3, atol=1e-3)
