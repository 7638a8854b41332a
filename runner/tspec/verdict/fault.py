"""What a check returns when the op is wrong."""

from typing import NamedTuple

from tspec.results import ErrorMap


class Fault(NamedTuple):
    kind: str  # a key of results.KINDS
    message: str
    error_map: ErrorMap | None = None
