"""Stand-ins for your own kernels."""

import torch
from torch import Tensor


def row_sums(x: Tensor) -> Tensor:
    """Adds a tile of 128 columns at a time, in float32."""
    total = x.new_zeros(x.shape[:-1], dtype=torch.float32)
    for tile in x.split(128, dim=-1):
        total += tile.sum(-1, dtype=torch.float32)
    return total.to(x.dtype)


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    wide = x.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps) * weight.float()).to(x.dtype)


def matmul_into(a: Tensor, b: Tensor, out: Tensor) -> None:
    out.copy_(a @ b)


def quick_gelu(x: Tensor) -> Tensor:
    return x * torch.sigmoid(1.702 * x)


def accuracy(scores: Tensor, labels: Tensor) -> Tensor:
    return (scores.argmax(-1) == labels).to(scores.dtype).mean()


def sums_between(x: Tensor, offsets: Tensor) -> Tensor:
    segment = torch.repeat_interleave(offsets.diff())
    return x.new_zeros(len(offsets) - 1, x.shape[1]).index_add_(0, segment, x)
