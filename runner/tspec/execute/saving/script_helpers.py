"""Functions whose source is copied into a saved script, where the script calls them. They need only torch."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor


def place(values: Tensor, strides: tuple[int, ...], offset: int, filler: int) -> tuple[Tensor, Tensor]:
    """The values with these strides, and the larger buffer that they lie in, whose other bytes are `filler`."""
    span = offset + 1 + sum((size - 1) * stride for size, stride in zip(values.shape, strides, strict=True) if size)
    buffer = torch.full((512 + span * values.itemsize + 4096,), filler, dtype=torch.uint8, device=values.device)
    tensor = values.new_empty(0).set_(buffer.untyped_storage()[512:], offset, values.shape, strides)
    refill(tensor, values)
    return tensor, buffer


def refill(tensor: Tensor, values: Tensor) -> None:
    once = tuple(slice(None if stride else 1) for stride in tensor.stride())
    tensor.detach()[once].copy_(values[once])


def structure(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: structure(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [structure(item) for item in value]
    return None if value is None else "value"


def wide(value: Any) -> Tensor:
    tensor: Tensor = torch.as_tensor(value, dtype=torch.float64 if isinstance(value, float) else None).detach().cpu()
    return tensor.to(
        torch.complex128 if tensor.is_complex() else torch.float64 if tensor.is_floating_point() else torch.int64
    )


def distance(got: Any, expected: Tensor) -> Tensor:
    """NaN matches only NaN, and an infinity only what overflows to it."""
    got = got.detach().cpu() if isinstance(got, Tensor) else wide(got)
    rounded = wide(expected.to(got.dtype)) if got.is_floating_point() or got.is_complex() else wide(expected)
    got, expected = wide(got), wide(expected)
    matches = (got == expected) | (got.isinf() & (got == rounded)) | (got.isnan() & expected.isnan())
    return (got - expected).abs().double().nan_to_num(math.inf, math.inf).masked_fill(matches, 0)


def assert_near(name: str, got: Any, expected: Tensor, allowed: Any) -> None:
    off = distance(got, expected) > allowed
    assert not off.any(), f"{name} is off at {off.nonzero().tolist()[:8]}: got {got}, expected {expected}"


def memory(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def pairs_of(returned: Any) -> list[Any]:
    """The (actual, expected) pairs that a check returned. It may also return nothing, or whether it holds."""
    if returned is None or isinstance(returned, bool | Tensor) or not hasattr(returned, "__iter__"):
        assert returned is None or torch.as_tensor(returned).all(), "the check returned false"
        return []
    items = list(returned.values() if isinstance(returned, Mapping) else returned)
    return items if isinstance(items[0], list | tuple) else [items]
