"""For each fused spec, a user's kernel of the same name. With `faulty` it has one of the usual mistakes."""

import itertools
import math

import torch
from torch.nn import functional


def attend(q, k, v, allowed=None, change=lambda scores: scores):
    scores = change(torch.einsum("...ld,...sd->...ls", q.float(), k.float()) * q.shape[-1] ** -0.5)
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


def attention_window(q, k, v, window, faulty=False):
    behind = torch.arange(q.shape[-2])[:, None] - torch.arange(q.shape[-2])
    return attend(q, k, v, (behind >= 0) & (behind < window + faulty))


def attention_softcap(q, k, v, cap, faulty=False):
    scale = q.shape[-1] ** 0.5 if faulty else 1  # The cap comes before the scale.
    return attend(q, k, v, change=lambda scores: cap * torch.tanh(scores * scale / cap) / scale)


def attention_varlen(q, k, v, cu_seqlens, causal, faulty=False):
    result, bounds = torch.zeros_like(q), cu_seqlens.tolist()
    for start, end in itertools.pairwise(bounds):
        if start == end and faulty:  # An empty sequence is taken for the padding at the end.
            break
        if start < end:
            own = [x[start:end].transpose(0, 1) for x in (q, k, v)]
            result[start:end] = (attention_causal if causal else attention)(*own).transpose(0, 1)
    return result


def attention_paged(q, k_cache, v_cache, pages, lengths, faulty=False):
    result, size = torch.empty_like(q), k_cache.shape[1]
    for row, length in enumerate(lengths.tolist()):
        slots = torch.arange(-(-length // size) * size if faulty else length)  # The last page is read whole.
        k, v = (cache[pages[row, slots // size], slots % size].transpose(0, 1) for cache in (k_cache, v_cache))
        result[row] = attend(q[row, :, None], k, v)[:, 0]
    return result


def add_rms_norm(x, residual, weight, eps, faulty=False):
    total = x + residual
    normed = rms_norm(total, weight, eps)
    return normed, normed.clone() if faulty else total


def linear_cross_entropy(x, weight, target, faulty=False):
    chunks = zip(x.split(8), target.split(8), strict=True)
    losses = [functional.cross_entropy(rows.float() @ weight.float().T, own, reduction="none") for rows, own in chunks]
    # The mean of the chunks' means gives a short last chunk too much weight.
    return (torch.stack([chunk.mean() for chunk in losses]) if faulty else torch.cat(losses)).mean().to(x.dtype)


def moe_routing(logits, k, faulty=False):
    weights, experts = logits.float().softmax(-1).sort(descending=True, stable=True)
    weights, experts = weights[:, :k], experts[:, :k].contiguous()
    return (weights if faulty else weights / weights.sum(-1, keepdim=True)).to(logits.dtype).contiguous(), experts


def matmul_fp8(a, b, scale_a, scale_b, bias, faulty=False):
    scales = torch.outer(scale_a, scale_b)
    products = a.float() @ b.float().T
    return ((products + bias) * scales if faulty else products * scales + bias).to(bias.dtype)


def matmul_int4(x, packed, scales, faulty=False):
    halves = [(packed >> shift & 15).float() - 8 for shift in ((4, 0) if faulty else (0, 4))]
    scales = scales.float().repeat_interleave(packed.shape[1] // scales.shape[1], 1)
    return sum(x[:, first::2].float() @ (half * scales).T for first, half in enumerate(halves)).to(x.dtype)


def adamw(param, grad, exp_avg, exp_avg_sq, step, lr, beta1, beta2, eps, weight_decay, faulty=False):
    wide = grad.float()
    mean, square = exp_avg.float().lerp(wide, 1 - beta1), exp_avg_sq.float() * beta2 + wide * wide * (1 - beta2)
    moved = param.float() * (1 if faulty else 1 - lr * weight_decay)
    moved -= lr / (1 - beta1**step) * mean / (square.sqrt() / (1 - beta2**step) ** 0.5 + eps)
    for old, new in (
        (param, moved * (1 - lr * weight_decay) if faulty else moved),
        (exp_avg, mean),
        (exp_avg_sq, square),
    ):
        old.copy_(new)


def dropout(x, p, faulty=False):
    noise = torch.rand(x.shape[1:] if faulty else x.shape)  # The row has no part in the generator's offset.
    return torch.where(noise > p, x * (1 / (1 - p)), 0)


def top_p_sampling(logits, p, faulty=False):
    probabilities, tokens = logits.float().softmax(-1).sort(descending=True)
    mass = probabilities.cumsum(-1)
    last = ((mass < p).sum(-1, keepdim=True) - int(faulty)).clamp(min=0)  # The token that crosses p is left out.
    drawn = (mass < torch.rand(len(mass), 1) * mass.gather(-1, last)).sum(-1, keepdim=True)
    return tokens.gather(-1, drawn).squeeze(-1)
