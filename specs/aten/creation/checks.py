"""Checks for the ops whose values no reference can give."""

import math

import torch
from torch import Tensor

# A correct generator strays this many standard errors less than once in a billion cases.
STANDARD_ERRORS = 7
ENOUGH_SAMPLES = 1000


def has_form(result: Tensor, size: list[int], like: Tensor) -> None:
    assert list(result.shape) == list(size), f"the shape is {list(result.shape)}, not {list(size)}"
    assert result.dtype == like.dtype, f"the dtype is {result.dtype}, not {like.dtype}"


def has_mean(samples: Tensor, mean: float, deviation: float, what: str) -> None:
    if samples.numel() >= ENOUGH_SAMPLES:
        found = samples.double().mean().item()
        allowed = STANDARD_ERRORS * deviation / math.sqrt(samples.numel())
        assert abs(found - mean) <= allowed, f"the {what} is {found:.4f}, not within {allowed:.4f} of {mean:.4f}"


def is_empty(
    result: Tensor, size: list[int], like: Tensor, memory_format: torch.memory_format = torch.contiguous_format
) -> None:
    has_form(result, size, like)
    assert result.is_contiguous(memory_format=memory_format), f"strides {result.stride()} are not {memory_format}"


def is_empty_strided(result: Tensor, size: list[int], stride: list[int], like: Tensor) -> None:
    has_form(result, size, like)
    assert list(result.stride()) == list(stride), f"the strides are {list(result.stride())}, not {list(stride)}"


def is_uniform(result: Tensor, size: list[int], like: Tensor) -> None:
    has_form(result, size, like)
    assert ((result >= 0) & (result < 1)).all(), "a value lies outside [0, 1)"
    has_mean(result, 1 / 2, math.sqrt(1 / 12), "mean")
    has_mean(result**2, 1 / 3, math.sqrt(4 / 45), "mean square")


def is_normal(result: Tensor, size: list[int], like: Tensor) -> None:
    has_form(result, size, like)
    assert result.isfinite().all(), "a value is not finite"
    has_mean(result.real, 0, 1, "mean")
    has_mean(result.abs() ** 2, 1, math.sqrt(2), "mean square")


def is_permutation(result: Tensor, n: int, like: Tensor) -> None:
    has_form(result, [n], like)
    assert sorted(result.tolist()) == list(range(n)), f"it does not hold each of 0 to {n - 1} once"
    assert n < 20 or result.tolist() != list(range(n)), "it is not shuffled"


def is_dropout(result: tuple[Tensor, Tensor], x: Tensor, p: float) -> list[tuple[Tensor, Tensor]]:
    output, kept = result
    assert kept.dtype == torch.bool, f"the mask's dtype is {kept.dtype}, not torch.bool"
    has_mean(kept, 1 - p, math.sqrt(p * (1 - p)), "share that is kept")
    return [(output, x * kept.to(x.device) / (1 - p))]
