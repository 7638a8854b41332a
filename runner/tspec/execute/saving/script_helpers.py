"""Functions whose source is copied into a saved script, where the script calls them. They need no tspec."""

import ctypes
import random
from collections.abc import Mapping
from math import inf
from pathlib import Path
from typing import Any

import numpy
import torch
from torch import Tensor


def place(values: Tensor, strides: tuple[int, ...], offset: int = 0, *, filler: int) -> Tensor:
    """The values with these strides, inside a larger `.buffer` whose other bytes are `filler`."""
    span = offset + 1 + sum((size - 1) * stride for size, stride in zip(values.shape, strides, strict=True) if size)
    buffer = torch.full((512 + span * values.itemsize + 4096,), filler, dtype=torch.uint8, device=values.device)
    tensor = values.new_empty(0).set_(buffer.untyped_storage()[512:], offset, values.shape, strides)
    vars(tensor)["buffer"] = buffer
    refill(tensor, values)
    return tensor


def refill(tensor: Tensor, values: Tensor) -> None:
    once = tuple(slice(None if stride else 1) for stride in tensor.stride())
    tensor.detach()[once].copy_(values[once])


def beside(tensor: Tensor) -> Tensor:
    """The buffer that a tensor was placed in, with zeros where its elements are."""
    buffer: Tensor = vars(tensor)["buffer"].clone()
    start = 512 // tensor.itemsize + tensor.storage_offset()
    refill(buffer.view(tensor.dtype).as_strided(tensor.shape, tensor.stride(), start), torch.zeros_like(tensor))
    return buffer


def contents(tensor: Tensor) -> tuple[object, ...]:
    values = tensor.detach().clone(memory_format=torch.contiguous_format)
    return tensor.shape, tensor.stride(), values.view(-1).view(torch.uint8).tolist()


def fill_new_memory(*, junk: bool) -> None:
    """Has torch's CPU allocator fill what it hands out, with junk or with zeros."""
    c10 = ctypes.CDLL(str(next(Path(torch.__file__).parent.glob("lib/libc10.*"))))
    ctypes.c_bool.in_dll(c10, "FLAGS_caffe2_cpu_allocator_do_junk_fill").value = junk
    ctypes.c_bool.in_dll(c10, "FLAGS_caffe2_cpu_allocator_do_zero_fill").value = not junk


def structure(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: structure(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [structure(item) for item in value]
    return "value" if isinstance(value, int | float | complex) or hasattr(value, "shape") else type(value).__name__


def wide(value: Any) -> Tensor:
    tensor: Tensor = torch.as_tensor(value, dtype=torch.float64 if isinstance(value, float) else None).detach().cpu()
    dtype = torch.complex128 if tensor.is_complex() else torch.float64 if tensor.is_floating_point() else torch.int64
    return tensor.to(dtype, copy=True)


def distance(got: Any, expected: Any) -> Tensor:
    """From what is expected, unless that rounds to `got`. NaN matches only NaN."""
    one, other = wide(got), wide(expected)
    assert one.shape == other.shape, f"the shape is {list(one.shape)}, not {list(other.shape)}"
    rounded = wide(other.to(got.dtype)) if torch.is_tensor(got) and one.dtype == other.dtype != torch.int64 else other
    matches = (one == rounded) | (one.isnan() & other.isnan())
    return (one - other).abs().double().nan_to_num(inf, inf).masked_fill(matches, 0)


def assert_near(got: Any, expected: Any, allowed: Any = 0) -> None:
    off = distance(got, expected) > allowed
    assert not off.any(), f"wrong values at {off.nonzero().tolist()[:8]}: got {got}, expected {expected}"


def size_of(value: Any) -> Tensor:
    return wide(value).abs().double().nan_to_num(0, 0, 0)


def scale_of(value: Any) -> float:
    """The largest finite magnitude, or 0 for integers, which no rounding moves."""
    sizes = size_of(value)
    return float(sizes.max()) if sizes.numel() and wide(value).dtype != torch.int64 else 0


def ulp(value: Any, like: Any) -> Any:
    """The distance from each value to the next in the dtype of `like`."""
    if wide(like).dtype == torch.int64:
        return 1
    limits = torch.finfo(like.dtype if torch.is_tensor(like) else torch.float64)
    return size_of(value).clamp(min=limits.tiny).log2().floor().exp2() * limits.eps


def pairs_of(returned: Any, result: Any) -> list[Any]:
    """The (actual, expected) pairs that a check returned. It may also return nothing, or whether it holds."""
    if returned is None or isinstance(returned, bool) or hasattr(returned, "shape"):
        assert returned is None or torch.as_tensor(returned).all(), "the check returned false"
        return []
    items = list(returned.values() if isinstance(returned, Mapping) else returned)
    if all(is_boolean(item) and not getattr(item, "shape", ()) for item in items) and not is_boolean(result):
        assert all(items), "the check returned false"
        return []
    return [items] if items and not isinstance(items[0], list | tuple) else items


def is_boolean(value: Any) -> bool:
    return isinstance(value, bool) or getattr(value, "dtype", None) in (torch.bool, bool)


def seeded(seed: int, function: Any, /, **given: Any) -> Any:
    """What the function makes when every global generator starts from this seed."""
    random.seed(seed)
    numpy.random.seed(seed)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return function(**given)


def share_memory(first: Any, second: Any) -> bool:
    if not all(torch.is_tensor(value) and value.numel() for value in (first, second)):
        return False
    low, high = sorted((first.untyped_storage(), second.untyped_storage()), key=lambda storage: storage.data_ptr())
    return bool(high.data_ptr() < low.data_ptr() + low.nbytes())
