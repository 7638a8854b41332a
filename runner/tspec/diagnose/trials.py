"""What diagnosis needs of whoever runs cases."""

from typing import Protocol

from tspec.plan.case import Case
from tspec.results import CaseResult, Repro


class Trials(Protocol):
    """Runs cases of one spec, one at a time, and survives them."""

    def run(self, case: Case, *, fresh: bool = False) -> CaseResult:
        """The case's result, with its error map. With `fresh`, it runs in a process that has run nothing yet."""

    def save(self, case: Case, result: CaseResult) -> Repro | None:
        """Writes the regression spec and script, without calling the op. None if they could not be written."""
