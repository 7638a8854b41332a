"""The guards that take several calls: does the result depend on stray memory, or on the calls before it?"""

from typing import Any

import torch
from torch import Tensor

from tspec.execute.attempts import FIRST, SECOND, Attempt, Caller, Conditions
from tspec.execute.call import Call
from tspec.execute.poison import ZEROS, Poison
from tspec.results import Fault
from tspec.verdict.preprocess import as_tensor, preprocess
from tspec.verdict.rounding.precision import is_inexact, slack_of
from tspec.verdict.structure import is_comparable

_ONLY_FRESH_CHANGED = Conditions(fresh=Poison(second=True))


def differing_output(call: Call, first: Attempt, second: Attempt) -> str | None:
    """The label of an output that differs by more than another order of additions explains."""
    ignored = [label for label, rule in call.rules(first.outcome.result).items() if rule.ignore]
    for label, output in first.outcome.outputs.items():
        if label not in ignored and is_comparable(output) and _differ(output, second.outcome.outputs.get(label)):
            return label
    return None


def _differ(first: Any, second: Any) -> bool:
    if not is_comparable(second):
        return True
    first, second = as_tensor(first), as_tensor(second)
    if first.shape != second.shape or first.dtype != second.dtype:
        return True
    one, other = preprocess(first), preprocess(second)
    if torch.equal(one, other):
        return False
    if not is_inexact(first):
        return True
    scale = float(one.abs().nan_to_num(0, 0, 0).max())
    return not torch.allclose(one, other, rtol=0, atol=4 * slack_of(first.dtype) * scale, equal_nan=True)


def memory_fault(caller: Caller, call: Call, first: Attempt, second: Attempt) -> Fault | None:
    """Explains a difference between a FIRST and a SECOND attempt by the memory that differed, if that is why."""
    label = differing_output(call, first, second)
    if label is None or differing_output(call, first, caller.attempt(call, FIRST)):
        return None
    if not differing_output(call, first, caller.attempt(call, _ONLY_FRESH_CHANGED)):
        if differing_output(call, second, caller.attempt(call, SECOND)):
            return None
        return Fault("read_outside", f"{label} changes with the memory beside the op's inputs, so the op reads there.")
    return Fault(
        "unwritten",
        f"{label} changes with what its memory held before, so the op leaves some of it unwritten, or reads memory"
        " that it has not set.",
    )


def memory_behind_error(caller: Caller, call: Call) -> Fault | None:
    """An op that takes poison for an index raises, and would quietly give wrong values on other neighbours."""
    if caller.attempt(call, Conditions(ZEROS, ZEROS)).error or not caller.attempt(call, FIRST).error:
        return None
    if caller.attempt(call, Conditions(beside=ZEROS)).error:
        return Fault(
            "unwritten", "It does not raise where new memory holds zeros, so it reads some that it has not set."
        )
    return Fault("read_outside", "It does not raise with zeros beside its inputs, so it reads there.")


def state_fault(label: str) -> Fault:
    return Fault("state", f"{label} differs between two calls with the same inputs and the same random state.")


def snapshot(attempt: Attempt) -> Attempt:
    """With outputs that no later call can overwrite."""
    outputs = {
        label: output.detach().clone() if isinstance(output, Tensor) else output
        for label, output in attempt.outcome.outputs.items()
    }
    return attempt._replace(outcome=attempt.outcome._replace(outputs=outputs))
