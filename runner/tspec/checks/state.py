"""The result does not depend on earlier calls, and a module keeps the state that its reference keeps.

Two calls with the same inputs may differ by chance, as those of a kernel with atomic additions do. So a difference is
blamed on state only if further calls show a pattern that chance would not give.
"""

from itertools import pairwise

from tspec.calls.call import Outcome
from tspec.calls.context import CaseContext, Finding
from tspec.calls.near import allowed_gap, largest_gap
from tspec.check_list import CheckInfo
from tspec.checks._probes import Probe, attempt_of, follows
from tspec.results import Fault
from tspec.saving.script import Script
from tspec.verdict.preprocess import as_tensor
from tspec.verdict.structure import is_comparable

INFO = CheckInfo(kinds={"state": "depends on an earlier call"}, is_guard=True, explains=("values", "check"))

_FORGETS = "forgets"
_VARIES = "the op's result varies from call to call, with no sign that earlier calls or stray memory are why"
# Chance gives a cycle of at most 8 calls for 64 calls in a row, or 13 rises without a fall, less than once in 10^9.
_LONGEST_CYCLE, _CALLS_OF_A_CYCLE, _RISES = 8, 64, 13


def run(case: CaseContext) -> Finding | Fault | None:
    return _forgotten_state(case) or _difference(case)


def _forgotten_state(case: CaseContext) -> Fault | None:
    """In training, buffers are compared as outputs."""
    module = case.subject.module
    if case.faults or module is None or module.training or not (case.planned.repeat and any(module.named_buffers())):
        return None
    if not case.attempt.changed_state and (
        names := sorted(case.changed_by_reference & dict(module.named_buffers()).keys())
    ):
        return Fault("state", f"The reference updates its buffer {names[0]}, but the op keeps no state.", _FORGETS)
    return None


def _difference(case: CaseContext) -> Finding | None:
    first, label = case.previous, case.differing
    if not (first and label) or any(fault.kind not in INFO.explains for fault in case.faults):
        return None
    if not case.faults and case.expected and not case.tolerance() and not case.left_to_check():
        return None  # `auto` has found both results right to within rounding
    if not (_follows_the_last_call(case, first) or _follows_the_number_of_calls(case, first, label)):
        return Finding(notes=(_VARIES,))
    message = f"{label} differs between two calls with the same inputs and the same random state."
    return Finding(Fault("state", message, case.faults[0].detail if case.faults else "", is_cause=True))


def _follows_the_last_call(case: CaseContext, first: Outcome) -> bool:
    """The first call came after one on other values, and the second after one on the same."""
    return bool(case.other and follows(case, first, usual=Probe(after=case.other), varied=Probe(after=case.call)))


def _follows_the_number_of_calls(case: CaseContext, first: Outcome, label: str) -> bool:
    """Whether the output drifts, goes round in a cycle, or has turned wrong for good, as the same call is repeated."""
    start = attempt_of(case, Probe()).outcome.copy()
    gaps = [0.0]
    while len(gaps) < _CALLS_OF_A_CYCLE:
        gaps.append(_gap(start, attempt_of(case, Probe()).outcome, label))
        is_rising = all(earlier <= later for earlier, later in pairwise(gaps))
        has_cycle = any(gaps[length:] == gaps[:-length] for length in range(2, _LONGEST_CYCLE + 1))
        if is_rising and len(set(gaps)) > _RISES:
            return True
        if not is_rising and not has_cycle:
            return False
        if not any(gaps) and len(gaps) > 2 * _LONGEST_CYCLE:
            return bool(case.faults and _gap(first, start, label))
    return has_cycle


def _gap(one: Outcome, other: Outcome, label: str) -> float:
    """How far the output of that label has moved. It is 0 where the two are near."""
    if not all(is_comparable(outcome.outputs.get(label)) for outcome in (one, other)):
        return float("inf")
    before, after = as_tensor(one.outputs[label]), as_tensor(other.outputs[label])
    gap = largest_gap(after, before)
    return gap if gap > allowed_gap(before.dtype) else 0


def script(script: Script) -> None:
    if script.fault.detail == _FORGETS:
        script.before_call("earlier = copy.deepcopy(module.state_dict())")
        script.after_call("kept = [not torch.equal(earlier[name], got) for name, got in module.state_dict().items()]")
        script.after_call("assert any(kept), 'it keeps no state'")
    elif script.calls_twice:
        script.compare_two_calls()
