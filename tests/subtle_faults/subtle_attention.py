import math

import torch
import torch.nn.functional as F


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


def attention_padded_head(q, k, v):
    # Fault: the scale comes from the head size after padding to a multiple of 8.
    d = -(-q.shape[-1] // 8) * 8
    return online_attention(dot(q, k.mT) * d**-0.5, v)[0].to(q.dtype)


def attention_sliding(q, k, v, window):
    # Fault: the window holds one key too many.
    d = distance(q, k)
    s = scores(q.float(), k.float()).masked_fill((d < 0) | (d > window), -math.inf)
    return online_attention(s, v)[0].to(q.dtype)


def attention_ragged_tail(q, k, v):
    # Fault: the keys that pad the last tile score 0 instead of -inf, so they take a share of the softmax.
    pad = -k.shape[-2] % 8
    s = F.pad(scores(q.float(), k.float()), (0, pad), value=0.0)
    return online_attention(s, F.pad(v, (0, 0, 0, pad)))[0].to(q.dtype)


def attention_capped(q, k, v, cap):
    s = Cap.apply(scores(q.float(), k.float()), cap)
    return (s.softmax(-1) @ v.float()).to(q.dtype)


class Cap(torch.autograd.Function):
    @staticmethod
    def forward(ctx, s, cap):

        return cap * torch.tanh(s / cap)

    @staticmethod
    def backward(ctx, grad):
        # Fault: the factor 1 - tanh^2 is left out.
        return grad, None


def attention_base2(q, k, v):
    # Fault: log2(e) is cut short to 1.44.
    s = dot(q, k.mT) * (1.44 * q.shape[-1] ** -0.5)
    return online_attention(s.masked_fill(distance(q, k) < 0, -math.inf), v, exp=torch.exp2)[0].to(q.dtype)


def rope_on_the_fly(x, base):
    half = x.shape[-1] // 2
    # Fault: the inverse frequencies are kept in the model's 16-bit type.
    freq = (base ** (-torch.arange(half) / half)).to(x.dtype).float()
    angle = torch.arange(x.shape[-2])[:, None] * freq
    a, b = x.float().chunk(2, -1)
    return torch.cat([a * angle.cos() - b * angle.sin(), b * angle.cos() + a * angle.sin()], -1).to(x.dtype)


def ref_attention(q, k, v):
    return scores(q, k).softmax(-1) @ v


def ref_window(q, k, v, window):
    keep = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool, device=q.device).tril().triu(1 - window)
    return scores(q, k).masked_fill(~keep, -math.inf).softmax(-1) @ v


def ref_softcap(q, k, v, cap):
    return (cap * torch.tanh(scores(q, k) / cap)).softmax(-1) @ v


def ref_causal(q, k, v):
    return scores(q, k).masked_fill(distance(q, k) < 0, -math.inf).softmax(-1) @ v


def ref_rope_angles(x, base):
    length, half = x.shape[-2], x.shape[-1] // 2
    angle = torch.outer(torch.arange(length).double(), base ** (-torch.arange(half).double() / half))
    z = torch.complex(*x.double().chunk(2, -1)) * torch.polar(torch.ones_like(angle), angle)
    return torch.cat([z.real, z.imag], -1).to(x.dtype)
