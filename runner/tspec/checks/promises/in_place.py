"""The op is right when an `out` tensor is one of its inputs."""

import itertools

from torch import Tensor

from tspec.calls.context import CaseContext
from tspec.check_list import CheckInfo
from tspec.checks.promises._assertions import Function, asserted, write
from tspec.checks.promises._verdicts import not_applicable
from tspec.data.arguments import Operand
from tspec.results import Fault
from tspec.saving.script import Script
from tspec.saving.script_helpers import BrokenPromise, is_near

INFO = CheckInfo(order=200, kinds={"in_place": "breaks in place"})


def run(case: CaseContext) -> Fault | None:
    if not (pairs := _pairs(case)):
        raise not_applicable("No `out` tensor has the shape and dtype of an input.")
    faults = (asserted(case, assert_right_in_place, trial=index, **pair) for index, pair in enumerate(pairs))
    return next(filter(None, faults), None)


def _pairs(case: CaseContext) -> list[dict[str, object]]:
    named = case.variant.promises.get("in_place")
    declared = {**case.variant.inputs, **case.variant.kwargs}

    def form(operand: Operand) -> object:
        """With the shape as the spec writes it, since sizes may also be equal by chance."""
        written = getattr(declared.get(operand.path), "shape", None) or operand.values.shape
        return list(map(str, written)), operand.values.shape, operand.values.dtype

    return [
        {"out": out_at, "source": in_at, "words": f"{out.path} is {source.path}"}
        for (out_at, out), (in_at, source) in itertools.permutations(enumerate(case.call.operands), 2)
        if (out.role, source.role) == ("out", "in") and form(out) == form(source)
        if not named or source.path in named or (out.path in named and len(named) == 1)
    ]


def assert_right_in_place(function: Function, tensors: list[Tensor], out: int, source: int, words: str) -> None:
    apart, shared = ([tensor.clone() for tensor in tensors] for _ in range(2))
    shared[out] = shared[source]
    expected = [output.clone() for output in function(*apart)] + [apart[out]]
    if not all(map(is_near, [*function(*shared), shared[out]], expected)):
        raise BrokenPromise(f"The op gives another result when {words}.")


def script(script: Script) -> None:
    for pair in script.failed_trials(_pairs(script.case)):
        write(script, assert_right_in_place, **pair)
