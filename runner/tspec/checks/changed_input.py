"""The op leaves its `in` tensors as they were, and its module's parameters too unless the reference changes them."""

import numpy
import torch
from torch import Tensor

from tspec.calls.buffers import Buffer, Copy
from tspec.calls.context import CaseContext
from tspec.check_list import CheckInfo
from tspec.plan.binding import UPSTREAM
from tspec.results import Fault
from tspec.saving.script import Script

INFO = CheckInfo(order=30, kinds={"changed_input": "changed an input"}, is_guard=True)


def run(case: CaseContext) -> Fault | None:
    for memory in case.attempt.placed:
        if memory.operand.role == "in" and (change := _change(memory)):
            return Fault("changed_input", change)
    changed = set(case.attempt.changed_state) - case.subject.changing_buffers
    if changed and (changed := changed - _changed_by_reference(case)):
        return Fault("changed_input", f"The op changed its module's {', '.join(sorted(changed))}.")
    return None


def _change(memory: Buffer | Copy) -> str | None:
    (path, before, _, _), after = memory.operand, memory.tensor
    if (before.shape, before.dtype) != (after.shape, after.dtype):
        return f"The op changed the shape or dtype of its input {path}."
    if isinstance(memory, Buffer) and not memory.is_in_place:
        return f"The op gave its input {path} other strides or other memory."
    if (isinstance(memory, Buffer) and memory.is_unchanged) or not before.numel():
        return None
    old, new = (each.detach().cpu().clone(memory_format=torch.contiguous_format).view(-1) for each in (before, after))
    changed = (old.view(torch.uint8) != new.view(torch.uint8)).view(-1, before.itemsize).any(1).nonzero()
    if not len(changed):
        return None
    first = changed[0, 0]
    hint = "" if path.startswith(f"{UPSTREAM}.") else "; if it is meant to, give that a `role`"
    index = [int(at) for at in numpy.unravel_index(int(first), before.shape)]
    return (
        f"The op changed {len(changed):,} of the {before.numel():,} elements of its input {path}{hint}."
        f"\nfirst element {index}: was {old[first].item():.6g}, is {new[first].item():.6g}"
    )


def _changed_by_reference(case: CaseContext) -> set[str]:
    return case.expected.reference.changed_state() if case.expected and case.subject.state else set()


def script(script: Script) -> None:
    case = script.case
    for operand in case.call.given:
        if operand.role == "in":
            script.assert_unchanged(operand.path, "contents", "it changed")
    if names := sorted(case.subject.state.keys() - case.subject.changing_buffers - _changed_by_reference(case)):
        state = f"[contents(module.state_dict()[name]) for name in {names!r}]"
        script.before_call(f"earlier = {state}")
        script.after_call(f"assert earlier == {state}, 'it changed its parameters'")


def contents(tensor: Tensor) -> tuple[object, ...]:
    values = tensor.detach().clone(memory_format=torch.contiguous_format)
    return tensor.shape, tensor.stride(), values.view(-1).view(torch.uint8).tolist()
