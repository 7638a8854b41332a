"""For the promises whose cases have unusual inputs. What the ordinary checks found there breaks the promise."""

from tspec.calls.context import CaseContext
from tspec.checks.promises._verdicts import raised
from tspec.results import Fault


def broken_by(case: CaseContext, inputs: str, *, may_raise: bool = False) -> Fault | None:
    """`inputs` says what is unusual. The same case without that has passed."""
    if case.attempt.error:
        fault = raised(case, case.attempt.error, is_fine=may_raise)
        return Fault(fault.kind, f"The op raises {inputs}.", fault.detail)
    return Fault(case.planned.promise, f"The op is wrong {inputs}.") if case.faults else None
