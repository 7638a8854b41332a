"""The op is right when it is called on a side stream that is busy, and only that stream is waited for."""

from tspec.calls.context import CaseContext
from tspec.check_list import CheckInfo
from tspec.checks.promises._verdicts import not_tried
from tspec.results import Fault
from tspec.saving.script import Script

INFO = CheckInfo(order=200, kinds={"streams": "breaks on a side stream"})


def run(case: CaseContext) -> Fault | None:
    raise not_tried("It needs a GPU, and this release has no check for it.")


def script(script: Script) -> None:
    """It finds no fault."""
