"""Two calls with the same inputs give the same result."""

from tspec.calls.context import CaseContext
from tspec.check_list import CheckInfo
from tspec.results import Fault
from tspec.saving.script import Script

INFO = CheckInfo(order=110, kinds={"state": "depends on an earlier call"}, is_guard=True, explains=("values", "check"))


def run(case: CaseContext) -> Fault | None:
    if not case.differing or any(fault.kind not in INFO.explains for fault in case.faults):
        return None
    # Atomic additions make an ill-conditioned result vary a lot, which only `auto` can tell from a fault.
    if not case.faults and case.expected and not case.tolerance() and not case.left_to_check():
        return None
    message = f"{case.differing} differs between two calls with the same inputs and the same random state."
    return Fault("state", message, case.faults[0].detail if case.faults else "", is_cause=True)


def script(script: Script) -> None:
    if script.calls_twice:
        script.compare_two_calls()
