"""What a worker tells the command about one case and its passes. The command reads these without torch."""

from typing import NamedTuple

from tspec.results import CaseResult, Timing


class Measured(NamedTuple):
    timing: Timing | None
    notes: list[str]


class Wrong(NamedTuple):
    """A timed call has failed the checks."""

    result: CaseResult
    call_number: int
