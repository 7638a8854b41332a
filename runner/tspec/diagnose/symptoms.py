"""Tells whether two results fail in the same way. A case with several faults has several symptoms."""

from collections.abc import Collection
from typing import NamedTuple

from tspec.check_list import CHECKS
from tspec.results import CaseResult, Fault

# One fault can show as wrong values in one case, and as what a guard finds behind them in the next.
_WRONG_VALUES = {
    kind for name, info in CHECKS.items() if name == "values" or "values" in info.explains for kind in info.kinds
}


class Symptom(NamedTuple):
    kind: str
    detail: str = ""


def symptom_of(fault: Fault) -> Symptom:
    return Symptom("values" if fault.kind in _WRONG_VALUES else fault.kind, fault.detail)


def symptoms(result: CaseResult) -> list[Symptom]:
    """A fault that accounts for the others stands for them. A case whose worker died has only its `kind`."""
    if result.status != "failed":
        return []
    faults = [fault for fault in result.faults if fault.is_cause] or result.faults
    return list(dict.fromkeys(map(symptom_of, faults))) or [Symptom(result.kind)]


def focused(result: CaseResult, symptom: Symptom, reported: Collection[Symptom] = ()) -> CaseResult:
    """The result with this symptom's fault first, and without the faults that have been `reported` already."""
    reported = () if any(fault.is_cause for fault in result.faults) else reported  # a cause keeps its symptoms
    kept = [fault for fault in result.faults if symptom_of(fault) == symptom or symptom_of(fault) not in reported]
    faults = tuple(sorted(kept, key=lambda fault: symptom_of(fault) != symptom))
    if faults == result.faults:
        return result
    message = "\n".join(fault.text for fault in faults)
    return result._replace(kind=faults[0].kind, message=message, faults=faults)


def is_mild(result: CaseResult) -> bool:
    """Whether the error is so small that a wider tolerance would be a fair answer to it."""
    return result.kind == "imprecise"


def is_statistical(result: CaseResult) -> bool:
    return bool(result.faults) and result.faults[0].is_statistical
