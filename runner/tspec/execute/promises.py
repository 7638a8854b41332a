"""Runs a case that tries a promise: first as any other case, and then through the promise's own check."""

from collections.abc import Callable

from tspec.calls.context import CaseContext
from tspec.calls.errors import Skip, SpecError
from tspec.checks import MODULES
from tspec.execute.case_run import run_case
from tspec.plan.case import Case
from tspec.plan.promises import without_promise
from tspec.results import Fault


def run_promise_case(case: CaseContext, prepare: Callable[[Case], CaseContext]) -> list[Fault]:
    """The broken promise comes first, and then the faults by which that showed."""
    name, plain = case.planned.promise, without_promise(case.variant, case.planned)
    check, has_other_inputs = MODULES[name], plain._replace(promise=name) != case.planned
    try:
        if hasattr(check, "admit"):
            check.admit(case, prepare)
        faults = run_case(case)
    except (Skip, SpecError) as error:
        if has_other_inputs and getattr(error, "kind", "outside_domain") == "outside_domain":
            raise Skip("not_applicable", str(error).partition("\n")[0]) from error
        raise
    if faults and (not has_other_inputs or run_case(prepare(plain))):
        if name in case.variant.promises:
            return faults
        raise Skip("not_tried", "The op fails this case without the promise too.")
    if not (fault := check.run(case)):
        return []
    symptoms = [each._replace(is_cause=False, remedy="") for each in case.faults]
    case.faults = [fault._replace(check=name, is_cause=True), *symptoms]
    return case.faults
