"""Finds the line of YAML that would settle wrong values, if the op is meant to be as it is."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import torch
from torch import Tensor

from tspec.calls.context import CaseContext
from tspec.calls.errors import SpecError
from tspec.calls.reference.expectation import Expectation
from tspec.check_list import CHECKS
from tspec.checks._indices import with_ties_settled
from tspec.plan.remedies import tolerance_line
from tspec.results import Fault, Widening
from tspec.spec.arguments import DimOf
from tspec.spec.model import Output
from tspec.verdict.comparison import Judged
from tspec.verdict.rounding.allowance import Pair
from tspec.verdict.rounding.auto import judge_auto
from tspec.verdict.rounding.precision import is_inexact

_BEYOND_FLOAT32 = 3  # times the allowance


def with_remedy(case: CaseContext, fault: Fault) -> Fault:
    wrong = {label: judged for label, judged in case.judged.items() if judged.comparison.miss}
    if fault.kind not in CHECKS["values"].kinds or fault.remedy or not case.expected or not wrong:
        return fault
    for find in (_any_tie, _allowing_tf32):
        if remedy := find(case, case.expected, wrong):
            return fault._replace(remedy=remedy, widening=None)
    if case.tolerance() and all(is_inexact(judged.actual) for judged in wrong.values()):
        least = max(judged.comparison.headroom.tolerance for judged in wrong.values())
        fault = fault._replace(widening=Widening(math.inf, least, least, math.inf))
    return fault._replace(remedy=tolerance_line(case.variant, fault.widening)) if fault.widening else fault


def _allowing_tf32(case: CaseContext, expected: Expectation, wrong: Mapping[str, Judged]) -> str | None:
    if not case.detailed or case.variant.allow_tf32 or case.subject.dtype != torch.float32 or case.tolerance():
        return None
    runs = next(expected.blocks()).runs
    has_product = any(origin.contracted for label, origin in runs.exact.origins.items() if label not in runs.gradients)
    # TF32 errs by a thousand times more than float32 does.
    is_large = any(judged.comparison.headroom.used > _BEYOND_FLOAT32 for judged in wrong.values())
    return "allow_tf32: true" if has_product and is_large and _passes_with_tf32(expected, wrong) else None


def _passes_with_tf32(expected: Expectation, wrong: Mapping[str, Judged]) -> bool:
    pairs = {label: Pair(judged.actual, judged.expected) for label, judged in wrong.items()}
    verdicts = (judge_auto(block.cut(pairs), replace(block.runs, tf32=True)) for block in expected.blocks())
    return not any(judged.comparison.miss for verdict in verdicts for judged in verdict.values())


def _any_tie(case: CaseContext, expected: Expectation, wrong: Mapping[str, Judged]) -> str | None:
    entries = {label: _ties(case, each.actual, each.expected) for label, each in wrong.items()}
    returned = expected.outcome.returned
    # The gradients follow the indices, and no entry of `outputs` can excuse them.
    if not entries or not all(entries.values()) or not entries.keys() <= set(returned):
        return None
    if case.variant.outputs and len(returned) > 1:
        return f"{next(iter(entries.values()))}  # in `outputs`, for {next(iter(entries))}"
    return f"outputs: [{', '.join(entries.get(label) or '{}' for label in returned)}]"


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
