"""Leaky ReLU whose backward takes the right-hand slope at 0, where torch takes the left-hand one.
Bug (backward, kink): the two sides are masked with > and <, so the gradient at 0 is 0, below both slopes.
"""

import torch
import torch.nn.functional as F


def reference(x, slope):
    return F.leaky_relu(x, slope)


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, slope, bug):
        ctx.save_for_backward(x)
        ctx.slope, ctx.bug = slope, bug
        v = x.float()
        return torch.maximum(v, v * slope).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        right = x > 0 if ctx.bug else x >= 0
        return (grad.float() * (right.float() + (x < 0).float() * ctx.slope)).to(x.dtype), None, None


def good(x, slope):
    return _Kernel.apply(x, slope, False)


def bad(x, slope):
    return _Kernel.apply(x, slope, True)


def shows_bug(op):
    x = torch.tensor([[-1.0, 0.0, 2.0]], requires_grad=True)
    (got,) = torch.autograd.grad(op(x, 0.25).sum(), x)
    return not 0.25 <= got[0, 1] <= 1
