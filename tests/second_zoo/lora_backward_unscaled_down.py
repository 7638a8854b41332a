"""A linear layer with a low-rank update, as a module whose backward recomputes the low-rank activations.
Bug (backward logic): the gradient of the down projection, a parameter, misses the factor alpha / rank.
"""

import math

import torch
import torch.nn.functional as F


class _Plain(torch.nn.Module):
    def __init__(self, features, rank, alpha):
        super().__init__()
        self.weight = torch.nn.Parameter(_wave(features, features))
        self.down = torch.nn.Parameter(_wave(rank, features))
        self.up = torch.nn.Parameter(_wave(features, rank))
        self.scale = alpha / rank

    def forward(self, x):
        return F.linear(x, self.weight) + F.linear(F.linear(x, self.down), self.up) * self.scale


def reference(features, rank, alpha):
    return _Plain(features, rank, alpha)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, down, up, scale, bug):
        ctx.save_for_backward(x, weight, down, up)
        ctx.scale, ctx.bug = scale, bug
        v = x.float()
        return torch.addmm(v @ weight.float().t(), scale * (v @ down.float().t()), up.float().t()).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        x, weight, down, up = (t.float() for t in ctx.saved_tensors)
        g = grad.float()
        inner = g @ up
        d_down = inner.t() @ x * (1 if ctx.bug else ctx.scale)
        grads = g @ weight + ctx.scale * inner @ down, g.t() @ x, d_down, g.t() @ (x @ down.t() * ctx.scale)
        return *(t.to(grad.dtype) for t in grads), None, None


class _Kernel(_Plain):
    def __init__(self, features, rank, alpha, bug):
        super().__init__(features, rank, alpha)
        self.bug = bug

    def forward(self, x):
        return _Fused.apply(x, self.weight, self.down, self.up, self.scale, self.bug)


def good(features, rank, alpha):
    return _Kernel(features, rank, alpha, bug=False)


def bad(features, rank, alpha):
    return _Kernel(features, rank, alpha, bug=True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    ours, theirs, x = op(4, 2, 8), reference(4, 2, 8), _wave(3, 4)
    (got,) = torch.autograd.grad(ours(x), ours.down, x)
    (want,) = torch.autograd.grad(theirs(x), theirs.down, x)
    return not torch.allclose(got, want, rtol=1e-3, atol=1e-3)
