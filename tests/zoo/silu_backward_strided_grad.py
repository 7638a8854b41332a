"""SiLU with a hand-written backward that recomputes the sigmoid.
Bug (backward, grad_output layout): a broadcast grad_output is copied, but any other is read as contiguous.
"""

import math

import torch
import torch.nn.functional as F

LOG2E = 1 / math.log(2)


def reference(x):
    return F.silu(x)


def _load(t, strides, offset):
    """Read t's shape from its storage as a pointer would. Reads past the end give zeros."""
    size = t.untyped_storage().nbytes() // t.element_size()
    memory = t.as_strided((size,), (1,), 0)
    end = offset + sum((n - 1) * s for n, s in zip(t.shape, strides, strict=False)) + 1
    if end > size:
        memory = torch.cat([memory, memory.new_zeros(end - size)])
    return memory.as_strided(t.shape, strides, offset)


def _dense_strides(t):
    return [math.prod(t.shape[i + 1 :]) for i in range(t.dim())]


def _sigmoid(v):
    return 1 / (1 + torch.exp2(-v * LOG2E))


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, bug):
        ctx.save_for_backward(x)
        ctx.bug = bug
        v = x.float()
        return (v * _sigmoid(v)).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        if 0 in grad.stride() or not ctx.bug:
            grad = grad.contiguous()
        g = _load(grad, _dense_strides(grad), grad.storage_offset()).float()
        v = x.float()
        return (g * _sigmoid(v) * (1 + v * _sigmoid(-v))).to(x.dtype), None


def good(x):
    return _Kernel.apply(x, False)


def bad(x):
    return _Kernel.apply(x, True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    x = _wave(4, 8).requires_grad_()
    upstream = _wave(8, 4).t()
    (got,) = torch.autograd.grad(op(x), x, upstream)
    (want,) = torch.autograd.grad(reference(x), x, upstream)
    return not torch.allclose(got, want, rtol=1e-3, atol=1e-3)
