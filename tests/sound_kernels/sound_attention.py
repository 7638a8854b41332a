import math

import torch

LOG2E = 1.4426950408889634


def scores(q, k):
    return (q * q.shape[-1] ** -0.5) @ k.mT


def distance(q, k):
    return torch.arange(q.shape[-2], device=q.device)[:, None] - torch.arange(k.shape[-2], device=q.device)


def online_attention(s, v, tile=64, exp=torch.exp):
    """Online softmax of float32 scores times v. Returns the float32 output, the row maxima and the row sums."""
    m = torch.full_like(s[..., :1], -math.inf)
    total, acc = 0.0, 0.0
    for st, vt in zip(s.split(tile, -1), v.split(tile, -2), strict=True):
        top = torch.maximum(m, st.amax(-1, keepdim=True))
        shift = top.masked_fill(top == -math.inf, 0.0)
        p, alpha = exp(st - shift), exp(m - shift)
        total = total * alpha + p.sum(-1, keepdim=True)
        acc = acc * alpha + p.to(v.dtype).float() @ vt.float()
        m = top
    return acc * total.reciprocal(), m, total


def dot(a, b):
    """A matrix product with a float32 accumulator."""
    return a.float() @ b.float()


def flash_forward(q, k, v):
    return online_attention(dot(q, k.mT) * q.shape[-1] ** -0.5, v)[0].to(q.dtype)


def flash_causal_exp2(q, k, v):
    s = dot(q, k.mT) * (LOG2E * q.shape[-1] ** -0.5)
    return online_attention(s.masked_fill(distance(q, k) < 0, -math.inf), v, 32, torch.exp2)[0].to(q.dtype)


def flash_with_backward(q, k, v):
    return Flash.apply(q, k, v)


class Flash(torch.autograd.Function):
    @staticmethod
    def forward(ctx, q, k, v):
        out, m, total = online_attention(dot(q, k.mT) * q.shape[-1] ** -0.5, v)
        out = out.to(q.dtype)
        ctx.save_for_backward(q, k, v, out, m, total)
        return out

    @staticmethod
    def backward(ctx, grad):
        q, k, v, out, m, total = ctx.saved_tensors
        scale = q.shape[-1] ** -0.5
        p = torch.exp(dot(q, k.mT) * scale - m) / total
        delta = (grad.float() * out.float()).sum(-1, keepdim=True)
        ds = (p * (dot(grad, v.mT) - delta)).to(q.dtype)
        grads = dot(ds, k) * scale, dot(ds.mT, q) * scale, dot(p.to(q.dtype).mT, grad)
        return tuple(g.to(q.dtype) for g in grads)


def flash_local(q, k, v, window):
    d = distance(q, k)
    s = (dot(q, k.mT) * q.shape[-1] ** -0.5).masked_fill((d < 0) | (d >= window), -math.inf)
    return online_attention(s, v, 32)[0].to(q.dtype)


def flash_decode_split(q, k, v):
    parts = [
        online_attention(dot(q, kt.mT) * q.shape[-1] ** -0.5, vt)
        for kt, vt in zip(k.split(128, -2), v.split(128, -2), strict=True)
    ]
    out, m, total = (torch.stack(t) for t in zip(*parts, strict=True))
    share = total * torch.exp(m - m.amax(0))
    return ((out * share).sum(0) / share.sum(0)).to(q.dtype)


def flash_grouped_query(q, k, v):
    packed = q.reshape(k.shape[0], -1, q.shape[-1])
    return online_attention(dot(packed, k.mT) * q.shape[-1] ** -0.5, v)[0].reshape(q.shape).to(q.dtype)


def flash_softcap(q, k, v, cap):
    s = torch.tanh(dot(q, k.mT) * (q.shape[-1] ** -0.5 / cap)) * (cap * LOG2E)
    return online_attention(s, v, exp=torch.exp2)[0].to(q.dtype)


def rope_with_backward(x, cos, sin):
    return Rope.apply(x, cos, sin)


def rotate(x, cos, sin):
    a, b = x.float().chunk(2, -1)
    c, s = cos.float(), sin.float()
    return torch.cat([a * c - b * s, b * c + a * s], -1).to(x.dtype)


class Rope(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, cos, sin):
        ctx.save_for_backward(cos, sin)
        return rotate(x, cos, sin)

    @staticmethod
    def backward(ctx, grad):
        cos, sin = ctx.saved_tensors
        return rotate(grad, cos, -sin), None, None


def softmax_exp2(x):
    return Softmax.apply(x)


class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        h = x.float()
        e = torch.exp2((h - h.amax(-1, keepdim=True)) * LOG2E)
        y = (e * e.sum(-1, keepdim=True).reciprocal()).to(x.dtype)
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, grad):
        y, g = ctx.saved_tensors[0].float(), grad.float()
        return (y * (g - (g * y).sum(-1, keepdim=True))).to(grad.dtype)


def stepwise_causal_attention(q, k, v):
    s = (q @ k.mT) / math.sqrt(q.shape[-1])
    return s.masked_fill(distance(q, k) < 0, -math.inf).softmax(-1) @ v


def stepwise_softmax(x):
    e = (x - x.amax(-1, keepdim=True).detach()).exp()
    return e / e.sum(-1, keepdim=True)


def stepwise_rope(x, cos, sin):
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def ref_attention(q, k, v):
    return scores(q, k).softmax(-1) @ v


def ref_causal(q, k, v):
    return scores(q, k).masked_fill(distance(q, k) < 0, -math.inf).softmax(-1) @ v


def ref_window(q, k, v, window):
    keep = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool, device=q.device).tril().triu(1 - window)
    return scores(q, k).masked_fill(~keep, -math.inf).softmax(-1) @ v


def ref_gqa(q, k, v):
    groups = q.shape[0] // k.shape[0]
    return scores(q, k.repeat_interleave(groups, 0)).softmax(-1) @ v.repeat_interleave(groups, 0)


def ref_softcap(q, k, v, cap):
    return (cap * torch.tanh(scores(q, k) / cap)).softmax(-1) @ v


def ref_rope(x, cos, sin):
    a, b = x.chunk(2, -1)
    return x * cos.repeat(1, 2) + torch.cat([-b, a], -1) * sin.repeat(1, 2)


def ref_softmax(x):
    return torch.softmax(x, -1)
