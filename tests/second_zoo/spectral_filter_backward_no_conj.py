"""A spectrum times a complex filter, in real arithmetic, with a hand-written backward.
Bug (backward logic, complex): the filter's gradient multiplies by the spectrum instead of its conjugate.
"""

import math

import torch


def reference(x, weight):
    return x * weight


def _times(a, b, sign):
    """a * b, or a * conj(b) when sign is -1."""
    re, im = b.real, sign * b.imag
    return torch.complex(a.real * re - a.imag * im, a.real * im + a.imag * re)


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bug):
        ctx.save_for_backward(x, weight)
        ctx.bug = bug
        return _times(x, weight, 1)

    @staticmethod
    def backward(ctx, grad):
        x, weight = ctx.saved_tensors
        return _times(grad, weight, -1), sum(_times(grad, x, 1 if ctx.bug else -1).unbind(0)), None


def good(x, weight):
    return _Kernel.apply(x, weight, False)


def bad(x, weight):
    return _Kernel.apply(x, weight, True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    x = torch.complex(_wave(2, 4), _wave(2, 4) + 1)
    weight = x[0].clone().requires_grad_()
    (got,) = torch.autograd.grad(op(x, weight), weight, x)
    (want,) = torch.autograd.grad(reference(x, weight), weight, x)
    return not torch.allclose(got, want, rtol=1e-3, atol=1e-3)
