"""Log-softmax whose backward recomputes the probabilities from the saved maximum and log of the sum.
Bug (backward, grad_output layout): a grad_output with adjacent columns and rows wider than N is read as dense.
"""

import math

import torch

LOG2E = 1 / math.log(2)
BLOCK = 128


def reference(x):
    return torch.log_softmax(x, -1)


def _load(t, strides, offset):
    """Read t's shape from its storage as a pointer would. Reads past the end give zeros."""
    size = t.untyped_storage().nbytes() // t.element_size()
    memory = t.as_strided((size,), (1,), 0)
    end = offset + sum((n - 1) * s for n, s in zip(t.shape, strides, strict=True)) + 1
    if end > size:
        memory = torch.cat([memory, memory.new_zeros(end - size)])
    return memory.as_strided(t.shape, strides, offset)


def _row_sum(v):
    return sum(block.sum(-1, keepdim=True) for block in v.split(BLOCK, -1))


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, bug):
        top = x.amax(-1, keepdim=True).float()
        shifted = x.float() - top
        log_total = _row_sum(torch.exp2(shifted * LOG2E)).log()
        ctx.save_for_backward(x, top, log_total)
        ctx.bug = bug
        return (shifted - log_total).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        x, top, log_total = ctx.saved_tensors
        if grad.stride(1) != 1 or grad.stride(0) == 0:
            grad = grad.contiguous()
        g = _load(grad, (x.shape[1] if ctx.bug else grad.stride(0), 1), grad.storage_offset()).float()
        p = torch.exp2((x.float() - top - log_total) * LOG2E)
        return (g - p * _row_sum(g)).to(x.dtype), None


def good(x):
    return _Kernel.apply(x, False)


def bad(x):
    return _Kernel.apply(x, True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    x, upstream = _wave(3, 8).requires_grad_(), _wave(3, 13)[:, :8]
    (got,) = torch.autograd.grad(op(x), x, upstream)
    (want,) = torch.autograd.grad(reference(x), x, upstream)
    return not torch.allclose(got, want, rtol=1e-3, atol=1e-3)
