"""What the specs of this folder test until `op` is replaced: torch's own kernels, under the specs' signatures."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def attention_causal(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def attention_grouped(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, enable_gqa=True)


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
