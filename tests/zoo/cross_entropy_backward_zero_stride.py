"""Per-row cross entropy with a fused softmax-minus-one-hot backward.
Bug (backward, stride-0 grad_output): the stride is clamped to 1, which breaks loss.sum().
"""

import math

import torch
import torch.nn.functional as F

LOG2E = 1 / math.log(2)
BLOCK = 256


def reference(logits, target):
    return F.cross_entropy(logits, target, reduction="none")


def _load(t, strides, offset):
    """Read t's shape from its storage as a pointer would. Reads past the end give zeros."""
    size = t.untyped_storage().nbytes() // t.element_size()
    memory = t.as_strided((size,), (1,), 0)
    end = offset + sum((n - 1) * s for n, s in zip(t.shape, strides, strict=False)) + 1
    if end > size:
        memory = torch.cat([memory, memory.new_zeros(end - size)])
    return memory.as_strided(t.shape, strides, offset)


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits, target, bug):
        top = logits.amax(1, keepdim=True).float()
        shifted = logits.float() - top
        blocks = shifted.split(BLOCK, dim=1)
        total = sum(torch.exp2(block * LOG2E).sum(1, keepdim=True) for block in blocks)
        ctx.save_for_backward(logits, target, top, total)
        ctx.bug = bug
        return (total.log() - shifted.gather(1, target[:, None]))[:, 0].to(logits.dtype)

    @staticmethod
    def backward(ctx, grad):
        logits, target, top, total = ctx.saved_tensors
        stride = max(1, grad.stride(0)) if ctx.bug else grad.stride(0)
        g = _load(grad, (stride,), grad.storage_offset()).float()
        p = torch.exp2((logits.float() - top) * LOG2E) / total
        hit = torch.arange(logits.shape[1], device=logits.device) == target[:, None]
        return ((p - hit.float()) * g[:, None]).to(logits.dtype), None, None


def good(logits, target):
    return _Kernel.apply(logits, target, False)


def bad(logits, target):
    return _Kernel.apply(logits, target, True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    logits, target = _wave(3, 8).requires_grad_(), torch.tensor([1, 6, 0])
    upstream = torch.ones(()).expand(3)
    (got,) = torch.autograd.grad(op(logits, target), logits, upstream)
    (want,) = torch.autograd.grad(reference(logits, target), logits, upstream)
    return not torch.allclose(got, want, rtol=1e-3, atol=1e-3)
