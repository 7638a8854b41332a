"""What the specs of this folder test until `op` is replaced: torch's own kernels, under the specs' signatures."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def attention_causal(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def attention_grouped(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, enable_gqa=True)


def attention_window(q: Tensor, k: Tensor, v: Tensor, window: int) -> Tensor:
    position = torch.arange(q.shape[-2], device=q.device)
    distance = position[:, None] - position
    return functional.scaled_dot_product_attention(q, k, v, (distance >= 0) & (distance < window))


def attention_softcap(q: Tensor, k: Tensor, v: Tensor, cap: float) -> Tensor:
    """Torch has no eager kernel for this, so the capped scores go in as the mask of a query of zeros."""
    scores = torch.tanh(q.float() @ k.float().mT * (q.shape[-1] ** -0.5 / cap)) * cap
    return functional.scaled_dot_product_attention(torch.zeros_like(q), k, v, scores)


def attention_varlen(q: Tensor, k: Tensor, v: Tensor, cu_seqlens: Tensor, causal: bool) -> Tensor:
    sequence = torch.searchsorted(cu_seqlens.contiguous(), torch.arange(len(q), device=q.device), right=True)
    same = sequence[:, None] == sequence
    heads_first = (x.transpose(0, 1) for x in (q, k, v))
    return functional.scaled_dot_product_attention(*heads_first, same.tril() if causal else same).transpose(0, 1)


def attention_paged(q: Tensor, k_cache: Tensor, v_cache: Tensor, pages: Tensor, lengths: Tensor) -> Tensor:
    k, v = (cache[pages.long()].flatten(1, 2).transpose(1, 2) for cache in (k_cache, v_cache))
    is_used = (torch.arange(k.shape[2], device=q.device) < lengths[:, None])[:, None, :, None]
    k, v = (x.where(is_used, 0) for x in (k, v))
    return functional.scaled_dot_product_attention(q[:, :, None], k, v, is_used.mT)[:, :, 0]


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    total = x + residual
    return rms_norm(total, weight, eps), total


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, eps)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias, eps)


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Torch has no kernel for this, so it is a complex product."""
    turned = torch.complex(*x.float().chunk(2, dim=-1)) * torch.complex(cos.float(), sin.float())
    return torch.cat([turned.real, turned.imag], dim=-1).to(x.dtype)


def rope_interleaved(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    turned = torch.complex(x[..., 0::2].float(), x[..., 1::2].float()) * torch.complex(cos.float(), sin.float())
    return torch.view_as_real(turned).flatten(-2).to(x.dtype)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return functional.silu(gate) * up


def linear_cross_entropy(x: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    return functional.cross_entropy(functional.linear(x, weight).float(), target).to(x.dtype)


def moe_routing(logits: Tensor, k: int) -> tuple[Tensor, Tensor]:
    weights, experts = logits.softmax(-1, dtype=torch.float32).topk(k)
    return functional.normalize(weights, p=1, dim=-1).to(logits.dtype), experts


def matmul_fp8(a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, bias: Tensor) -> Tensor:
    """Torch's scaled matmul takes few shapes, so this scales the operands first."""
    return functional.linear(a.float() * scale_a[:, None], b.float() * scale_b[:, None], bias.float()).to(bias.dtype)


def matmul_int4(x: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
    """Torch's int4 matmul has a packing of its own, so this unpacks the weights first."""
    levels = torch.stack([packed % 16, packed // 16], dim=-1).flatten(1).to(x.dtype) - 8
    return functional.linear(x, levels * scales.repeat_interleave(x.shape[1] // scales.shape[1], dim=1))


def adamw(param: Tensor, grad: Tensor, exp_avg: Tensor, exp_avg_sq: Tensor, step: int, *settings: float) -> None:
    lr, beta1, beta2, eps, weight_decay = settings
    optimizer = torch.optim.AdamW([param], lr, (beta1, beta2), eps, weight_decay)
    optimizer.state[param] = {"step": torch.tensor(step - 1.0), "exp_avg": exp_avg, "exp_avg_sq": exp_avg_sq}
    param.grad = grad
    optimizer.step()
    param.grad = None


def dropout(x: Tensor, p: float) -> Tensor:
    return functional.dropout(x, p)


def top_p_sampling(logits: Tensor, p: float) -> Tensor:
    """Torch has no kernel for this. The token with the largest logit plus Gumbel noise is a draw from the softmax."""
    rising, tokens = logits.float().sort()
    is_dropped = rising.softmax(-1).cumsum(-1) <= 1 - p
    noisy = rising.masked_fill(is_dropped, -torch.inf) - torch.empty_like(rising).exponential_().log()
    return tokens.gather(-1, noisy.argmax(-1, keepdim=True)).squeeze(-1)


def quantized_ops() -> Any:
    """The ops that torch.export quantises with. Importing them is slow, so only their specs do."""
    import torch.ao.quantization.fx._decomposed

    return torch.ops.quantized_decomposed


def quantize_int8(x: Tensor, scale: float, zero_point: int) -> Tensor:
    return quantized_ops().quantize_per_tensor(x, scale, zero_point, -128, 127, torch.int8)


def dequantize_int8(q: Tensor, scale: float, zero_point: int) -> Tensor:
    return quantized_ops().dequantize_per_tensor(q, scale, zero_point, -128, 127, torch.int8)


def quantize_int8_rowwise(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = torch.linalg.vector_norm(x.float(), torch.inf, dim=-1).clamp(min=1e-12) / 127
    return quantized_ops().quantize_per_channel(x, scale, torch.zeros_like(scale), 0, -128, 127, torch.int8), scale


def dequantize_int8_rowwise(q: Tensor, scale: Tensor) -> Tensor:
    return quantized_ops().dequantize_per_channel(q, scale, None, 0, -128, 127, torch.int8, out_dtype=scale.dtype)
