"""Runs a case that tries a promise: first as any other case, and then through the promise's own check."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

from tspec.calls.context import CaseContext, Finding
from tspec.calls.errors import Skip, SpecError
from tspec.calls.prepared import Prepared
from tspec.checks import MODULES
from tspec.execute.case_run import run_case
from tspec.plan.case import Case
from tspec.plan.promises import without_promise


def run_promise_case(prepared: Prepared, prepare: Callable[[Case], Prepared]) -> CaseContext:
    """Among its faults, the broken promise comes first, and then those by which that showed."""
    name, plain = prepared.planned.promise, without_promise(prepared.variant, prepared.planned)
    check, has_other_inputs = MODULES[name], plain._replace(promise=name) != prepared.planned
    try:
        room = check.admit(prepared, prepare) if hasattr(check, "admit") else None
        with room or nullcontext():
            case = run_case(prepared)
    except (Skip, SpecError) as error:
        if has_other_inputs and getattr(error, "kind", "outside_domain") == "outside_domain":
            raise Skip("not_applicable", str(error).partition("\n")[0]) from error
        raise
    if case.faults and (not has_other_inputs or run_case(prepare(plain)).faults):
        if name in case.variant.promises:
            return case
        raise Skip("not_tried", "The op fails this case without the promise too.")
    # Any faults are now due to the promise's unusual inputs, so its check says which of them count.
    return replace(case, faults=()).after(check.run(case) or Finding(), name)
