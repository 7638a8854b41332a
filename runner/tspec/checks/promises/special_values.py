"""The op is right when its inputs hold infinities, NaN and rows of -inf, as with `values: all`."""

from tspec.calls.context import CaseContext
from tspec.check_list import CheckInfo
from tspec.checks.promises._other_inputs import broken_by
from tspec.checks.promises._verdicts import not_tried
from tspec.results import Fault
from tspec.saving.script import Script

INFO = CheckInfo(order=200, kinds={"special_values": "breaks on infinities or NaN"})


def run(case: CaseContext) -> Fault | None:
    if not case.expected:
        raise not_tried("Only a reference can say what these values should give.")
    return broken_by(case, f"with infinities or NaN in {' and '.join(case.planned.patterns)}")


def script(script: Script) -> None:
    """The checks that found the fault repeat it."""
