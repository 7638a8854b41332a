"""Finds the line of YAML that would settle wrong values which are only other indices of equal values."""

from collections.abc import Iterator
from contextlib import suppress

import torch
from torch import Tensor

from tspec.calls.context import CaseContext
from tspec.calls.errors import SpecError
from tspec.checks._indices import with_ties_settled
from tspec.results import Fault
from tspec.spec.arguments import DimOf
from tspec.spec.model import Output


def with_remedy(case: CaseContext, fault: Fault) -> Fault:
    if fault.kind != "values" or fault.remedy or not case.expected:
        return fault
    wrong = {label: judged for label, judged in case.judged.items() if judged.comparison.miss}
    entries = {label: _ties(case, each.actual, each.expected) for label, each in wrong.items()}
    returned = case.expected.outcome.returned
    # The gradients follow the indices, and no entry of `outputs` can excuse them.
    if not entries or not all(entries.values()) or not entries.keys() <= set(returned):
        return fault
    if case.variant.outputs and len(returned) > 1:
        return fault._replace(remedy=f"{next(iter(entries.values()))}  # in `outputs`, for {next(iter(entries))}")
    return fault._replace(remedy=f"outputs: [{', '.join(entries.get(label) or '{}' for label in returned)}]")


def _ties(case: CaseContext, actual: Tensor, expected: Tensor) -> str | None:
    if actual.dtype not in (torch.int32, torch.int64):
        return None
    for name, along in _indexed_dims(case):
        rule = Output(index_of=name, along=along, any_tie=True)
        size = torch.atleast_1d(case.call.arguments.argument(name)).shape[case.call.arguments.along(along)]
        with suppress(SpecError, RuntimeError, IndexError):  # the indices do not fit that dim
            is_in_range = all(bool(((each >= 0) & (each < size)).all()) for each in (actual, expected))
            if is_in_range and torch.equal(with_ties_settled(actual, expected, rule, case.call), expected.cpu()):
                return f"{{index_of: {name}, along: {along}, ties: any}}"
    return None


def _indexed_dims(case: CaseContext) -> Iterator[tuple[str, int | str]]:
    """Each input with each of its dims: first an argument that names one, and then from the last."""
    declared = {**case.variant.inputs, **case.variant.kwargs}
    for name, value in (case.call.inputs | case.call.kwargs).items():
        if isinstance(value, Tensor) and value.numel():
            yield from ((name, key) for key, argument in declared.items() if argument == DimOf(name))
            yield from ((name, dim) for dim in range(-1, -max(value.dim(), 1) - 1, -1))
