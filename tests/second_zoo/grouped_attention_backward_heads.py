"""Grouped-query attention whose backward recomputes the weights from a saved logsumexp.
Bug (backward logic): key gradients are summed over heads h % G instead of h // (H / G), the same if G is 1 or H.
"""

import math

import torch


def reference(q, k, v):
    k, v = (t.repeat_interleave(q.shape[0] // t.shape[0], 0) for t in (k, v))
    return torch.softmax(q @ k.mT / math.sqrt(q.shape[-1]), -1) @ v


def _operands(q, k, v):
    owner = torch.arange(q.shape[0], device=q.device) // (q.shape[0] // k.shape[0])
    queries, keys, values = q.float(), k.float()[owner], v.float()[owner]
    scores = queries @ keys.mT * q.shape[-1] ** -0.5
    return queries, keys, values, scores - scores.amax(-1, keepdim=True)


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx, q, k, v, bug):
        _, _, values, scores = _operands(q, k, v)
        logsumexp = scores.exp().sum(-1, keepdim=True).log()
        ctx.save_for_backward(q, k, v, logsumexp)
        ctx.bug = bug
        return ((scores - logsumexp).exp() @ values).to(q.dtype)

    @staticmethod
    def backward(ctx, grad):
        q, k, v, logsumexp = ctx.saved_tensors
        queries, keys, values, scores = _operands(q, k, v)
        p, g, groups = (scores - logsumexp).exp(), grad.float(), k.shape[0]
        dp = g @ values.mT
        ds = p * (dp - (p * dp).sum(-1, keepdim=True)) * q.shape[-1] ** -0.5
        dk = ds.mT @ queries
        dk = dk.unflatten(0, (-1, groups)).sum(0) if ctx.bug else dk.unflatten(0, (groups, -1)).sum(1)
        dv = (p.mT @ g).unflatten(0, (groups, -1)).sum(1)
        return (ds @ keys).to(q.dtype), dk.to(k.dtype), dv.to(v.dtype), None


def good(q, k, v):
    return _Kernel.apply(q, k, v, False)


def bad(q, k, v):
    return _Kernel.apply(q, k, v, True)


def _wave(*shape):
    return torch.arange(1, math.prod(shape) + 1).mul(1.7).sin().reshape(shape)


def shows_bug(op):
    q, k, v = _wave(4, 3, 4), _wave(2, 5, 4).requires_grad_(), _wave(2, 5, 4)
    (got,) = torch.autograd.grad(op(q, k, v), k, q)
    (want,) = torch.autograd.grad(reference(q, k, v), k, q)
    return not torch.allclose(got, want, rtol=1e-3, atol=1e-3)
