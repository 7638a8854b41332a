"""What the forward ops save for their backward ops."""

import torch
from torch import Tensor

EPS = 1e-5


def max_pool2d_indices(
    x: Tensor, kernel_size: list[int], stride: list[int], padding: list[int], dilation: list[int]
) -> Tensor:
    return torch.nn.functional.max_pool2d_with_indices(x, kernel_size, stride, padding, dilation)[1]


def layer_norm_statistics(x: Tensor, normalized_shape: list[int]) -> tuple[Tensor, Tensor]:
    return torch.native_layer_norm(x, normalized_shape, None, None, EPS)[1:]


def group_norm_statistics(x: Tensor, Groups: int) -> tuple[Tensor, Tensor]:
    batch, channels, length = x.shape
    return torch.native_group_norm(x.contiguous(), None, None, batch, channels, length, Groups, EPS)[1:]
