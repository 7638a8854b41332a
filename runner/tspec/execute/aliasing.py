"""The guard against results that share memory with an input, or with the result of an earlier call."""

from collections.abc import Iterable, Mapping, Sequence

import torch
from torch import Tensor

from tspec.execute.attempts import Attempt
from tspec.execute.call import Call, Outcome
from tspec.execute.reference import ReferenceCall
from tspec.results import Fault


def _memory(tensor: object) -> range:
    """The addresses of its storage. Two storages can overlap, as when one has been through NumPy."""
    if not isinstance(tensor, Tensor) or tensor.layout != torch.strided or not tensor.numel():
        return range(0)
    try:
        storage = tensor.untyped_storage()
        start = storage.data_ptr()
    except RuntimeError:
        return range(0)
    return range(start, start + storage.nbytes() if start else 0)


def _overlap(first: range, second: range) -> bool:
    return first.start < second.stop and second.start < first.stop


def views_of(outcome: Outcome, tensors: Mapping[str, Tensor]) -> set[tuple[str, str]]:
    """Labels and paths. A gradient may well be the upstream gradient itself, so only the result counts."""
    inputs = {path: _memory(tensor) for path, tensor in tensors.items()}
    results = {label: _memory(outcome.outputs[label]) for label in outcome.returned}
    return {(label, path) for label in results for path in inputs if _overlap(results[label], inputs[path])}


def input_alias(call: Call, attempt: Attempt, reference: ReferenceCall) -> Fault | None:
    views = views_of(attempt.outcome, attempt.tensors)
    if not views:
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


def earlier_alias(attempts: Sequence[Attempt], state: Iterable[Tensor]) -> Fault | None:
    """`state` is a module's own tensors, of which a view is the same in every call."""
    *earlier, last = attempts
    given = [*map(_memory, state), *(_memory(tensor) for attempt in attempts for tensor in attempt.tensors.values())]
    taken = [_memory(output) for attempt in earlier for output in attempt.outcome.outputs.values()]
    for label, output in last.outcome.outputs.items():
        memory = _memory(output)
        if any(_overlap(memory, each) for each in taken) and not any(_overlap(memory, each) for each in given):
            return Fault("aliasing", f"{label} is in the memory of an earlier call's result, and so overwrote it.")
    return None
