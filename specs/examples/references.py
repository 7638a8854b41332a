"""Plain versions of the examples' ops. None calls the op that it stands for."""

import math

import torch
from torch import Tensor


def silu(x: Tensor) -> Tensor:
    return x * torch.sigmoid(x)


def gelu(x: Tensor) -> Tensor:
    return x * torch.special.erfc(-x / math.sqrt(2)) / 2


def relu(x: Tensor) -> Tensor:
    return x.masked_fill(x <= 0, 0)


def add(x: Tensor, y: Tensor, alpha: float = 1) -> Tensor:
    return x - (-alpha) * y


def clamp(x: Tensor, low: float, high: float) -> Tensor:
    return x.masked_fill(x < low, low).masked_fill(x > high, high)


def floor_divide(x: Tensor, y: Tensor) -> Tensor:
    quotients = [a // b for a, b in zip(x.tolist(), y.tolist(), strict=True)]
    return torch.tensor(quotients, dtype=x.dtype)


def rsqrt(x: Tensor) -> Tensor:
    return 1 / x.sqrt()


def row_sums(x: Tensor) -> Tensor:
    return x @ x.new_ones(x.shape[-1])


def softmax(x: Tensor, dim: int) -> Tensor:
    weights = (x - x.amax(dim, keepdim=True)).exp()
    return weights / weights.sum(dim, keepdim=True)


def variance(x: Tensor, dim: int, correction: int) -> Tensor:
    return (x - x.mean(dim, keepdim=True)).square().sum(dim) / (x.shape[dim] - correction)


def topk(x: Tensor, k: int) -> tuple[Tensor, Tensor]:
    values, indices = x.sort(descending=True, stable=True)
    return values[..., :k], indices[..., :k]


def matmul(a: Tensor, b: Tensor) -> Tensor:
    return (a[..., :, :, None] * b[..., None, :, :]).sum(-2)


def conv2d(x: Tensor, weight: Tensor, stride: int, padding: int) -> Tensor:
    size = weight.shape[-1]
    windows = torch.nn.functional.pad(x, [padding] * 4).unfold(2, size, stride).unfold(3, size, stride)
    return torch.einsum("bchwij,ocij->bohw", windows, weight)


def attention(q: Tensor, k: Tensor, v: Tensor, is_causal: bool) -> Tensor:
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    if is_causal:
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -math.inf)
    return softmax(scores, -1) @ v


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    centred = x - x.mean(-1, keepdim=True)
    return centred / (centred.square().mean(-1, keepdim=True) + eps).sqrt() * weight + bias


def index_select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    return torch.stack([x.select(dim, position) for position in index.tolist()], dim)


def cat(tensors: list[Tensor]) -> Tensor:
    return torch.stack([row for tensor in tensors for row in tensor])


def searchsorted(boundaries: Tensor, x: Tensor) -> Tensor:
    return (boundaries < x[:, None]).sum(-1)


def segment_sums(x: Tensor, lengths: Tensor) -> Tensor:
    return torch.stack([segment.sum(0) for segment in x.split(lengths.tolist())])


def fft(x: Tensor) -> Tensor:
    positions = torch.arange(x.shape[-1], dtype=torch.float64)
    return x @ torch.exp(-2j * math.pi * positions.outer(positions) / len(positions)).to(x.dtype)


def accuracy(scores: Tensor, labels: Tensor) -> Tensor:
    hits = [row.index(max(row)) == label for row, label in zip(scores.tolist(), labels.tolist(), strict=True)]
    return torch.tensor(sum(hits) / len(hits), dtype=scores.dtype)


class Linear(torch.nn.Module):
    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(out_features, in_features))
        self.bias = torch.nn.Parameter(torch.zeros(out_features))

    def forward(self, x: Tensor) -> Tensor:
        return matmul(x, self.weight.T) + self.bias


def sums_between(x: Tensor, offsets: Tensor) -> Tensor:
    return segment_sums(x, offsets.diff())


def bernoulli(p: Tensor) -> Tensor:
    return (torch.rand_like(p) < p).to(p.dtype)
