"""Gives the op each tensor inside a larger, poisoned buffer, with a copy of that from before the call."""

from functools import cache, cached_property

import torch
from torch import Tensor

from tspec.calls.poison import Poison
from tspec.data.arguments import Operand

# In 8-byte words. The front keeps the tensor as aligned as torch's allocators do; the back takes a whole stray block.
_FRONT, _BACK = 64, 512
SLICEABLE = ("cpu", "cuda", "xpu")


@cache
def _filler(dtype: torch.dtype, poison: Poison) -> int:
    return int.from_bytes(bytes([poison.byte(dtype)]) * 8, signed=True)


class Buffer:
    def __init__(self, operand: Operand, poison: Poison) -> None:
        values, (strides, offset) = operand.values, (operand.geometry.strides, operand.geometry.offset)
        self.operand, self.poison = operand, poison
        span = offset + 1 + sum((size - 1) * stride for size, stride in zip(values.shape, strides, strict=True) if size)
        words = _FRONT + -(-span * values.itemsize // 8) + _BACK
        self.words = torch.full((words,), _filler(values.dtype, poison), dtype=torch.int64, device=values.device)
        self.tensor = self.view(self.words)
        self.address = self.tensor.data_ptr()
        self.fill(operand)

    def view(self, words: Tensor) -> Tensor:
        """The tensor's place in this buffer, or in a copy of it."""
        values, geometry = self.operand.values, self.operand.geometry
        if words.device.type in SLICEABLE:  # a contiguous tensor then has the storage offset 0 that kernels expect
            storage = words.untyped_storage()[_FRONT * 8 :]
            return values.new_empty(0).set_(storage, geometry.offset, values.shape, geometry.strides)
        return words.view(values.dtype).as_strided(values.shape, geometry.strides, geometry.offset).detach()

    def fits(self, operand: Operand, poison: Poison) -> bool:
        old, new = self.operand.values, operand.values
        alike = (self.operand.geometry, old.shape, old.dtype) == (operand.geometry, new.shape, new.dtype)
        return alike and poison == self.poison and operand.role == "in" and self.is_in_place and self.is_unchanged

    def fill(self, operand: Operand) -> None:
        self.operand = operand
        if operand.role != "out":
            refill(self.tensor, operand.values)
        self.before = self.words.clone()
        vars(self).pop("is_unchanged", None)

    @cached_property
    def is_unchanged(self) -> bool:
        return torch.equal(self.words, self.before)

    @property
    def is_in_place(self) -> bool:
        """Whether the tensor still has the shape, strides and memory that it was given."""
        tensor, (_, values, geometry, _) = self.tensor, self.operand
        return (tensor.shape, tensor.stride(), tensor.data_ptr()) == (values.shape, geometry.strides, self.address)


class Copy:
    """In place of a buffer, where strides and neighbouring memory cannot reach the op."""

    def __init__(self, operand: Operand) -> None:
        self.operand, self.tensor = operand, operand.values.clone()


def refill(tensor: Tensor, values: Tensor) -> None:
    """`copy_` refuses a tensor with a stride of 0, whose repeats are all the same element."""
    if 0 in tensor.stride():
        once = tuple(slice(None if stride else 1) for stride in tensor.stride())
        tensor, values = tensor[once], values[once]
    (tensor.detach() if tensor.requires_grad else tensor).copy_(values)
