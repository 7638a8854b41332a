"""Embedding lookup whose backward adds the rows of the gradient in float32, last token first.
Bug (backward logic): the padding id is tested for truth, so row 0 as the padding row still gets a gradient.
"""

import math

import torch
import torch.nn.functional as F


def reference(weight, ids, padding_idx):
    return F.embedding(ids, weight.double(), padding_idx).to(weight.dtype)


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx, weight, ids, padding_idx, bug):
        ctx.save_for_backward(ids)
        ctx.shape, ctx.padding_idx, ctx.bug = weight.shape, padding_idx, bug
        return weight.index_select(0, ids)

    @staticmethod
    def backward(ctx, grad):
        (ids,) = ctx.saved_tensors
        acc = grad.new_zeros(ctx.shape, dtype=torch.float32).index_add_(0, ids.flip(0), grad.float().flip(0))
        padded = bool(ctx.padding_idx) if ctx.bug else ctx.padding_idx is not None
        if padded:
            acc[ctx.padding_idx] = 0
        return acc.to(grad.dtype), None, None, None


def good(weight, ids, padding_idx):
    return _Kernel.apply(weight, ids, padding_idx, False)


def bad(weight, ids, padding_idx):
    return _Kernel.apply(weight, ids, padding_idx, True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    weight, ids = _wave(3, 4).requires_grad_(), torch.tensor([2, 0, 2])
    (got,) = torch.autograd.grad(op(weight, ids, 0).sum(), weight)
    (want,) = torch.autograd.grad(reference(weight, ids, 0).sum(), weight)
    return not torch.allclose(got, want)
