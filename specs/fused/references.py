"""The fused ops written plainly. Each computes in at least float32 and rounds once, as kernels do."""

import math

import torch
from torch import Tensor


def widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, cap: float | None = None) -> Tensor:
    scores = widened(q) @ widened(k).mT / math.sqrt(q.shape[-1])
    if cap:
        scores = cap * (scores / cap).tanh()
    if mask is None:
        weights = scores.softmax(-1)
    else:
        sees_a_key = mask.any(-1, keepdim=True)
        weights = scores.masked_fill(~mask & sees_a_key, -math.inf).softmax(-1) * sees_a_key
    return (weights @ widened(v)).to(q.dtype)


def attention_causal(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    earlier = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool, device=q.device).tril()
    return attention(q, k, v, earlier)


def attention_grouped(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    group = q.shape[1] // k.shape[1]
    return attention(q, k.repeat_interleave(group, dim=1), v.repeat_interleave(group, dim=1))


def attention_window(q: Tensor, k: Tensor, v: Tensor, window: int) -> Tensor:
    every = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool, device=q.device)
    return attention(q, k, v, every.tril().triu(1 - window))


def attention_softcap(q: Tensor, k: Tensor, v: Tensor, cap: float) -> Tensor:
    return attention(q, k, v, cap=cap)


def attention_varlen(q: Tensor, k: Tensor, v: Tensor, cu_seqlens: Tensor, causal: bool) -> Tensor:
    attend = attention_causal if causal else attention
    sequences = zip(*(x.transpose(0, 1).split(cu_seqlens.diff().tolist(), dim=1) for x in (q, k, v)), strict=True)
    return torch.cat([attend(*sequence) for sequence in sequences], dim=1).transpose(0, 1)


def attention_paged(q: Tensor, k_cache: Tensor, v_cache: Tensor, pages: Tensor, lengths: Tensor) -> Tensor:
    """It reads no slot past a sequence's length, so those may hold anything."""
    results = []
    for query, own_pages, length in zip(q, pages.long(), lengths.tolist(), strict=True):
        k, v = (cache[own_pages].flatten(0, 1)[:length].transpose(0, 1) for cache in (k_cache, v_cache))
        results.append(attention(query[:, None], k, v)[:, 0])
    return torch.stack(results)


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    mean_square = widened(x).square().mean(-1, keepdim=True)
    return (x / (mean_square + eps).sqrt() * weight).to(x.dtype)


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    total = widened(x) + residual
    return rms_norm(total, weight, eps).to(x.dtype), total.to(x.dtype)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    centred = x - widened(x).mean(-1, keepdim=True)
    return (rms_norm(centred, weight, eps) + bias).to(x.dtype)


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = widened(x).chunk(2, dim=-1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1).to(x.dtype)


def rope_interleaved(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    even, odd = widened(x[..., 0::2]), widened(x[..., 1::2])
    return torch.stack([even * cos - odd * sin, odd * cos + even * sin], dim=-1).flatten(-2).to(x.dtype)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return (gate * widened(gate).sigmoid() * up).to(gate.dtype)


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    shifted = widened(logits) - logits.amax(-1, keepdim=True)
    losses = shifted.exp().sum(-1).log() - shifted.gather(-1, target[:, None]).squeeze(-1)
    return losses.mean().to(logits.dtype)


def linear_cross_entropy(x: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    return cross_entropy(widened(x) @ widened(weight).T, target).to(x.dtype)


def moe_routing(logits: Tensor, k: int) -> tuple[Tensor, Tensor]:
    best, experts = widened(logits).topk(k)
    return best.softmax(-1).to(logits.dtype), experts


def matmul_fp8(a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, bias: Tensor) -> Tensor:
    products = a.to(scale_a.dtype) @ b.to(scale_b.dtype).T
    return (products * scale_a[:, None] * scale_b + bias).to(bias.dtype)


def matmul_int4(x: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
    levels = torch.stack([packed & 15, packed >> 4], dim=-1).view(*scales.shape, -1).int() - 8
    return (widened(x) @ (levels * widened(scales)[..., None]).flatten(1).T).to(x.dtype)


def adamw(
    param: Tensor,
    grad: Tensor,
    exp_avg: Tensor,
    exp_avg_sq: Tensor,
    step: int,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
    weight_decay: float,
) -> None:
    mean = beta1 * widened(exp_avg) + (1 - beta1) * widened(grad)
    mean_square = beta2 * widened(exp_avg_sq) + (1 - beta2) * widened(grad).square()
    update = mean / (1 - beta1**step) / ((mean_square / (1 - beta2**step)).sqrt() + eps)
    param.copy_(widened(param) * (1 - lr * weight_decay) - lr * update)
    exp_avg.copy_(mean)
    exp_avg_sq.copy_(mean_square)


def dropout(x: Tensor, p: float) -> Tensor:
    is_kept = torch.rand(x.shape, device=x.device) >= p
    return (widened(x) * is_kept / (1 - p)).to(x.dtype)


def top_p_sampling(logits: Tensor, p: float) -> Tensor:
    probabilities, tokens = widened(logits).softmax(-1).sort(descending=True)
    is_needed = probabilities.cumsum(-1) - probabilities < p
    return tokens.gather(-1, torch.multinomial(probabilities * is_needed, 1)).squeeze(-1)


def quantize_int8(x: Tensor, scale: float, zero_point: int) -> Tensor:
    return ((widened(x) / scale).round() + zero_point).clamp(-128, 127).to(torch.int8)


def dequantize_int8(q: Tensor, scale: float, zero_point: int) -> Tensor:
    return (q.float() - zero_point) * scale


def quantize_int8_rowwise(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = widened(x).abs().amax(-1).clamp(min=1e-12) / 127
    return (x / scale[:, None]).round().to(torch.int8), scale


def dequantize_int8_rowwise(q: Tensor, scale: Tensor) -> Tensor:
    return (q * widened(scale)[:, None]).to(scale.dtype)
