"""The phases of a case after it is prepared: the calls, the checks in their order, and the blame."""

from tspec.calls.attempts import SECOND
from tspec.calls.context import CaseContext
from tspec.calls.errors import Skip, SpecError
from tspec.check_list import CHECKS, CheckInfo
from tspec.checks import MODULES
from tspec.execute.evidence import insist_on_comparison
from tspec.results import Fault


def run_case(case: CaseContext) -> list[Fault]:
    """The case's faults, with the one to blame first."""
    case.run_reference()
    for earlier in case.earlier_calls():
        case.caller.attempt(earlier)
        case.other = earlier
        if case.is_stated(earlier):
            case.caller.carry_state()
    case.attempt = case.caller.attempt(case.call)
    _run_checks(case, only_guards=False)
    if not case.faults and not case.variant.raises:
        insist_on_comparison(case)
        if case.planned.repeat:
            case.previous = case.attempt.outcome.copy()
            case.attempt = case.caller.attempt(case.call, SECOND)
            case.differing = case.call.differing_output(case.previous, case.attempt.outcome)
            _run_checks(case, only_guards=not (case.differing or case.attempt.error))
    return sorted(case.faults, key=lambda fault: not fault.is_cause)


def _run_checks(case: CaseContext, *, only_guards: bool) -> None:
    waived = case.variant.waived_guards
    for name, info in CHECKS.items():
        if (only_guards and not info.is_guard) or not _is_ready(case, info) or waived.issuperset(info.kinds):
            continue
        try:
            fault = MODULES[name].run(case)
        except (Skip, SpecError):
            if case.faults:  # what an earlier check found may well be why this one cannot judge
                continue
            raise
        if fault and fault.kind not in waived:
            case.faults.append(fault._replace(check=name))


def _is_ready(case: CaseContext, info: CheckInfo) -> bool:
    return not (
        ("result" in info.needs and (case.attempt.error or case.variant.raises))
        or ("form" in info.needs and case.pairs is None)
        or ("keeps_layouts" in info.needs and not case.subject.backend.keeps_layouts)
    )
