"""Lines up the op's graph with that of an independent reference."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

import torch

from tspec.capture.calls import CapturedCall, Snapshot
from tspec.capture.locating.tracing import Step
from tspec.nesting import map_leaves
from tspec.verdict.preprocess import preprocess

_ALIKE = 1e-2  # of a tensor's scale. Inputs this near are taken for the same quantity, rounded in another way.


def differing(own: Sequence[Step], theirs: Sequence[Step]) -> tuple[slice, slice]:
    """What lies between the calls that the two have in common at their start and at their end."""
    start = _common(zip(own, theirs, strict=False), with_values=True)
    end = _common(zip(reversed(own[start:]), reversed(theirs[start:]), strict=False), with_values=False)
    return slice(start, len(own) - end), slice(start, len(theirs) - end)


def counterparts(own: Sequence[Step], theirs: Sequence[Step]) -> list[tuple[Step, Step]]:
    """Different calls in one place, on the same tensors. Graphs of different lengths have no places in common."""
    pairs = zip(own, theirs, strict=True) if len(own) == len(theirs) else ()
    return [
        (first, second)
        for first, second in pairs
        if _outline(first.call) != _outline(second.call) and _same_inputs(first.call, second.call)
    ]


def _common(pairs: Iterable[tuple[Step, Step]], *, with_values: bool) -> int:
    def are_same(pair: tuple[Step, Step]) -> bool:
        first, second = (step.call for step in pair)
        return _outline(first) == _outline(second) and (not with_values or _same_inputs(first, second))

    return len(list(takewhile(are_same, pairs)))


def _outline(call: CapturedCall) -> str:
    arguments = list(call.inputs.values()), call.kwargs
    return repr(
        (call.op, map_leaves(lambda leaf: leaf.values.shape if isinstance(leaf, Snapshot) else leaf, arguments))
    )


def _same_inputs(first: CapturedCall, second: CapturedCall) -> bool:
    def are_near(one: Snapshot, other: Snapshot) -> bool:
        if (one.values.shape, one.values.dtype) != (other.values.shape, other.values.dtype):
            return False
        got, wanted = preprocess(one.values), preprocess(other.values)
        scale = float(wanted.abs().nan_to_num(0, 0, 0).max()) if wanted.numel() and wanted.is_floating_point() else 0
        return torch.allclose(got, wanted, rtol=0, atol=_ALIKE * scale, equal_nan=True)

    return len(first.snapshots) == len(second.snapshots) and all(map(are_near, first.snapshots, second.snapshots))
