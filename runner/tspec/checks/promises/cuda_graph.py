"""The op is right when it is captured once in a CUDA graph, and replayed on new values."""

from tspec.calls.context import CaseContext
from tspec.check_list import CheckInfo
from tspec.checks.promises._verdicts import not_tried
from tspec.results import Fault
from tspec.saving.script import Script

INFO = CheckInfo(order=200, kinds={"cuda_graph": "breaks in a CUDA graph"})


def run(case: CaseContext) -> Fault | None:
    raise not_tried("It needs a GPU, and this release has no check for it.")


def script(script: Script) -> None:
    """It finds no fault."""
