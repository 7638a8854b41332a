"""The guard against results that share memory with an input, or with the result of an earlier call."""

from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor

from tspec.execute.attempts import Attempt
from tspec.execute.call import Call, Outcome
from tspec.execute.reference import ReferenceCall
from tspec.verdict.fault import Fault


def _memory(tensor: object) -> int:
    """The address of its storage, or 0 where it has none to share."""
    if not isinstance(tensor, Tensor) or tensor.layout != torch.strided or not tensor.numel():
        return 0
    try:
        return tensor.untyped_storage().data_ptr()
    except (RuntimeError, NotImplementedError):
        return 0


def _results(outcome: Outcome) -> Iterator[tuple[str, int]]:
    """A gradient may well be the upstream gradient itself, so only the result counts."""
    for label, output in outcome.outputs.items():
        if label.startswith("Output") and (memory := _memory(output)):
            yield label, memory


def views_of(outcome: Outcome, tensors: Mapping[str, Tensor]) -> set[tuple[str, str]]:
    inputs = {_memory(tensor): path for path, tensor in tensors.items()}
    return {(label, inputs[memory]) for label, memory in _results(outcome) if memory in inputs}


def input_alias(call: Call, attempt: Attempt, reference: ReferenceCall | None) -> Fault | None:
    views = views_of(attempt.outcome, attempt.tensors)
    if not views or reference is None:
        return None
    unchanging = {operand.path for operand in call.operands if operand.role == "in"}
    if views := {(label, path) for label, path in views if path in unchanging}:
        try:
            views -= views_of(*reference.on_same_layouts())
        except Exception:  # a reference that cannot take this layout says nothing about it
            return None
    if not views:
        return None
    label, path = min(views)
    return Fault(
        "aliasing",
        f"{label} shares memory with the input {path}, and the reference's does not. Writing to one changes the other.",
    )


def earlier_alias(attempts: Sequence[Attempt], state: Sequence[Tensor]) -> Fault | None:
    """`state` is a module's own tensors, of which a view is the same in every call."""
    *earlier, last = attempts
    given = {_memory(tensor) for attempt in attempts for tensor in attempt.tensors.values()} | {*map(_memory, state)}
    taken = {memory for attempt in earlier for _, memory in _results(attempt.outcome)} - given
    for label, memory in _results(last.outcome):
        if memory in taken:
            return Fault("aliasing", f"{label} is in the memory of an earlier call's result, and so overwrote it.")
    return None
