"""For each fused spec, a user's kernel of the same name. With `faulty` it has one of the usual mistakes."""

import math

import torch
from torch.nn import functional


def attend(q, k, v, allowed=None):
    scores = torch.einsum("bhld,bhsd->bhls", q.float(), k.float()) * q.shape[-1] ** -0.5
    if allowed is not None:
        scores = torch.where(allowed, scores, -math.inf)
    weights = (scores - scores.amax(-1, keepdim=True)).exp()
    return (weights @ v.float() / weights.sum(-1, keepdim=True)).to(q.dtype)


def attention(q, k, v, faulty=False):
    if faulty:  # The last tile of keys is padded, and not masked.
        k, v = (functional.pad(x, [0, 0, 0, -x.shape[-2] % 16]) for x in (k, v))
    return attend(q, k, v)


def attention_causal(q, k, v, faulty=False):
    position = torch.arange(q.shape[-2])
    return attend(q, k, v, position[:, None] + faulty >= position)


def attention_masked(q, k, v, mask, faulty=False):
    result = attend(q, k, v, mask)
    return result if faulty else torch.where(mask.any(-1, keepdim=True), result, 0)


def attention_grouped(q, k, v, faulty=False):
    heads = torch.arange(q.shape[1])
    shared = heads % k.shape[1] if faulty else heads // (q.shape[1] // k.shape[1])
    return attend(q, k[:, shared], v[:, shared])


def rms_norm(x, weight, eps, faulty=False):
    mean_square = (x.float() ** 2).sum(-1, keepdim=True) / x.shape[-1]
    factor = 1 / (mean_square.sqrt() + eps) if faulty else torch.rsqrt(mean_square + eps)
    return (x * factor).to(x.dtype) * weight


def layer_norm(x, weight, bias, eps, faulty=False):
    variance, mean = torch.var_mean(x.float(), -1, correction=0, keepdim=True)
    if faulty:
        variance = (x.float() ** 2).mean(-1, keepdim=True) - mean**2
    return ((x - mean) * torch.rsqrt(variance + eps) * weight + bias).to(x.dtype)


def rope(x, cos, sin, faulty=False):
    first, second = x.float().chunk(2, -1)
    turned = torch.cat([second if faulty else -second, first], -1)
    return (x.float() * cos.repeat(1, 2) + turned * sin.repeat(1, 2)).to(x.dtype)


def rope_interleaved(x, cos, sin, faulty=False):
    halves = rope(torch.cat([x[..., 0::2], x[..., 1::2]], -1), cos, sin)
    return halves if faulty else torch.stack(halves.chunk(2, -1), -1).flatten(-2)


def swiglu(gate, up, faulty=False):
    wide = gate.float()
    sigmoid = wide.exp() / (1 + wide.exp()) if faulty else 1 / (1 + (-wide).exp())
    return (wide * sigmoid * up).to(gate.dtype)


def cross_entropy(logits, target, faulty=False):
    wide = logits.float()
    total = wide.exp().sum(-1).log() if faulty else wide.logsumexp(-1)
    return (total - wide[torch.arange(len(target)), target]).mean().to(logits.dtype)


def quantize_int8(x, scale, zero_point, faulty=False):
    levels = torch.round(x.float() * (1 / scale)) + zero_point
    return levels.clamp(-127 if faulty else -128, 127).to(torch.int8)


def dequantize_int8(q, scale, zero_point, faulty=False):
    return ((q if faulty else q.int()) - zero_point) * scale


def quantize_int8_rowwise(x, faulty=False):
    peak = (x if faulty else x.abs()).float().amax(-1).clamp(min=1e-12)
    return torch.round(x * (127 / peak[:, None])).to(torch.int8), peak / 127


def dequantize_int8_rowwise(q, scale, faulty=False):
    return q.to(scale.dtype) * (scale[:1] if faulty else scale[:, None])
