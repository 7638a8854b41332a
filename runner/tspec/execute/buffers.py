"""Gives the op each tensor inside a larger, poisoned buffer, and sees afterwards what it touched."""

from collections.abc import Sequence
from functools import cache

import numpy
import torch
from torch import Tensor

from tspec.data.arguments import Operand
from tspec.execute.poison import Poison
from tspec.plan.binding import UPSTREAM
from tspec.results import Fault
from tspec.verdict.preprocess import preprocess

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
        self.tensor = self._view(self.words)
        self.address = self.tensor.data_ptr()
        self.fill(operand)

    def _view(self, words: Tensor) -> Tensor:
        values, geometry = self.operand.values, self.operand.geometry
        if words.device.type in SLICEABLE:  # a contiguous tensor then has the storage offset 0 that kernels expect
            storage = words.untyped_storage()[_FRONT * 8 :]
            return values.new_empty(0).set_(storage, geometry.offset, values.shape, geometry.strides)
        return words.view(values.dtype).as_strided(values.shape, geometry.strides, geometry.offset).detach()

    def fits(self, operand: Operand, poison: Poison) -> bool:
        old, new = self.operand.values, operand.values
        alike = (self.operand.geometry, old.shape, old.dtype) == (operand.geometry, new.shape, new.dtype)
        return alike and poison == self.poison and operand.role == "in" and not self.damage()

    def fill(self, operand: Operand) -> None:
        self.operand = operand
        if operand.role != "out":
            _copy(self.tensor, operand.values)
        self.before = self.words.clone()

    def damage(self) -> Sequence[Fault]:
        """Each of them, since the spec may waive one."""
        path, values, geometry, role = self.operand
        if role == "in" and (self.tensor.shape != values.shape or self.tensor.stride() != geometry.strides):
            return [Fault("changed_input", f"The op changed the shape or strides of its input {path}.")]
        if role == "in" and self.tensor.data_ptr() != self.address:
            return [Fault("changed_input", f"The op gave its input {path} other memory.")]
        if torch.equal(self.words, self.before):
            return ()
        faults = self._write_beside(), _change(self.operand, self._view(self.before), self._view(self.words))
        return [fault for fault in faults if fault]

    def _write_beside(self) -> Fault | None:
        path, values, geometry, _ = self.operand
        restored = self.words.clone()
        _copy(self._view(restored), self._view(self.before))
        if torch.equal(restored, self.before):
            return None
        changed = (restored.view(torch.uint8) != self.before.view(torch.uint8)).nonzero()
        start = (_FRONT * 8 if self.words.device.type in SLICEABLE else 0) + geometry.offset * values.itemsize
        first, last = ((int(at) - start) // values.itemsize for at in (changed[0], changed[-1]))
        return Fault(
            "wrote_outside",
            f"The op wrote beside {path}, which has the shape {list(values.shape)} and strides {geometry.strides}:"
            f" from {first} to {last} elements after its start.",
        )


class Copy:
    """In place of a buffer, where strides and neighbouring memory cannot reach the op."""

    def __init__(self, operand: Operand) -> None:
        self.operand, self.tensor = operand, operand.values.clone()

    def damage(self) -> Sequence[Fault]:
        fault = _change(self.operand, self.operand.values, self.tensor)
        return [fault] if fault else ()


def _change(operand: Operand, before: Tensor, after: Tensor) -> Fault | None:
    path, values, _, role = operand
    if role == "in" and (before.shape, before.dtype) != (after.shape, after.dtype):
        return Fault("changed_input", f"The op changed the shape or dtype of its input {path}.")
    if role != "in" or not values.numel():
        return None
    old, new = (each.detach().cpu().clone(memory_format=torch.contiguous_format).view(-1) for each in (before, after))
    changed = (old.view(torch.uint8) != new.view(torch.uint8)).view(-1, values.itemsize).any(1).nonzero()
    if not len(changed):
        return None
    first = changed[0, 0]
    hint = "" if path.startswith(f"{UPSTREAM}.") else "; if it is meant to, give that a `role`"
    index = [int(at) for at in numpy.unravel_index(int(first), values.shape)]
    return Fault(
        "changed_input",
        f"The op changed {len(changed):,} of the {values.numel():,} elements of its input {path}{hint}."
        f"\nfirst element {index}: was {old[first].item():.6g}, is {new[first].item():.6g}",
    )


def same_values(first: Tensor, second: Tensor) -> bool:
    """NaN is the same as NaN."""
    if (first.shape, first.dtype) != (second.shape, second.dtype):
        return False
    one, other = (preprocess(each, None if each.itemsize == 1 else each.dtype) for each in (first, second))
    return torch.equal(one, other) or bool(((one == other) | (one.isnan() & other.isnan())).all())


def _copy(target: Tensor, values: Tensor) -> None:
    """`copy_` refuses a target with a stride of 0, whose repeats are all the same element."""
    strides = target.stride()
    if 0 in strides:
        once = tuple(slice(None if stride else 1) for stride in strides)
        target, values = target[once], values[once]
    target.copy_(values)
