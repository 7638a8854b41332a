"""The fused ops written plainly. Each computes in at least float32 and rounds once, as kernels do."""

import math

import torch
from torch import Tensor


def widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
    scores = widened(q) @ widened(k).mT / math.sqrt(q.shape[-1])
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


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    mean_square = widened(x).square().mean(-1, keepdim=True)
    return (x / (mean_square + eps).sqrt() * weight).to(x.dtype)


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


def quantize_int8(x: Tensor, scale: float, zero_point: int) -> Tensor:
    return ((widened(x) / scale).round() + zero_point).clamp(-128, 127).to(torch.int8)


def dequantize_int8(q: Tensor, scale: float, zero_point: int) -> Tensor:
    return (q.float() - zero_point) * scale


def quantize_int8_rowwise(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = widened(x).abs().amax(-1).clamp(min=1e-12) / 127
    return (x / scale[:, None]).round().to(torch.int8), scale


def dequantize_int8_rowwise(q: Tensor, scale: Tensor) -> Tensor:
    return (q * widened(scale)[:, None]).to(scale.dtype)
