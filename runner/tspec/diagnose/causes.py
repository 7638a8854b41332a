"""Groups a spec's failures by cause, and shrinks and saves one case for each."""

from collections.abc import Sequence
from time import monotonic
from typing import NamedTuple, Protocol

from tspec.check_list import CHECKS
from tspec.diagnose import simplifications as simpler
from tspec.diagnose.needs import Needs
from tspec.diagnose.shrinking import Shrinker
from tspec.plan.case import Case
from tspec.results import CaseResult, Cause, ErrorMap, Repro
from tspec.spec.backends import capabilities_of
from tspec.spec.model import Spec

_MOST_CAUSES = 5
_SECONDS = 20.0  # for shrinking all of a spec's causes
# One fault can show as wrong values in one case, and as what a guard finds behind them in the next.
_WRONG_VALUES = {"values", *(kind for info in CHECKS.values() if "values" in info.explains for kind in info.kinds)}
_LAYOUT_SPOT_CHECKS = 4


class Trials(Protocol):
    """Runs cases of one spec, one at a time, and survives them."""

    def run(self, case: Case, *, fresh: bool = False) -> CaseResult:
        """The case's result, with its error map. With `fresh`, it runs in a process that has run nothing yet."""

    def save(self, case: Case, result: CaseResult) -> Repro | None:
        """Writes the regression spec and script, without calling the op. None if they could not be written."""


class Failure(NamedTuple):
    case: Case
    result: CaseResult
    history: Sequence[Case] = ()  # the spec's cases that the same process ran before it


def symptom(result: CaseResult) -> tuple[str, str]:
    """What two failures must share to count as failing in the same way."""
    return "values" if result.kind in _WRONG_VALUES else result.kind, result.faults[0].detail if result.faults else ""


def find_causes(spec: Spec, failures: Sequence[Failure], trials: Trials, *, seconds: float = _SECONDS) -> list[Cause]:
    end = monotonic() + seconds
    remaining = sorted(failures, key=lambda failure: complexity(spec, failure))
    causes: list[Cause] = []
    while remaining and len(causes) < _MOST_CAUSES:
        diagnosis = _Diagnosis(spec, remaining[0], trials, max(end, monotonic() + 1))
        explained = diagnosis.explained(remaining)
        causes.append(diagnosis.cause(explained))
        remaining = [failure for failure in remaining if failure.case.id not in causes[-1].case_ids]
    return causes


def complexity(spec: Spec, failure: Failure) -> tuple[int, ...]:
    """The plainest failure goes first, since its cause explains the most. A clear and small one shrinks best."""
    case, headroom = failure.case, failure.result.headroom
    return (
        bool(case.layouts),
        "special" in case.patterns.values(),
        "expanded" in case.layouts.values(),
        headroom is not None and 1 < headroom.used < 2,
        bool(case.patterns),
        simpler.elements(spec.variants[case.variant], case),
    )


class _Diagnosis:
    def __init__(self, spec: Spec, failure: Failure, trials: Trials, end: float) -> None:
        self.spec, self.variant, self.failure = spec, spec.variants[failure.case.variant], failure
        self.trials, self.end, self.symptom = trials, end, symptom(failure.result)
        self.case, self.result = failure.case, failure.result
        self.passing: list[Case] = []
        self.always_fresh = False
        self.exports = capabilities_of(self.case.backend).exports
        self.reproduced = self._shrink()

    def _fails(self, case: Case, *, fresh: bool = False) -> CaseResult | None:
        result = self.trials.run(case, fresh=fresh or self.always_fresh)
        return result if result.status == "failed" and symptom(result) == self.symptom else None

    def _passes(self, case: Case) -> bool:
        return monotonic() < self.end and self.trials.run(case, fresh=self.always_fresh).status == "passed"

    def _shrink(self) -> bool:
        """Returns whether the failure could be had again in a fresh process."""
        # A backend's fresh process costs seconds of imports, and a hang its whole timeout, so those go unconfirmed.
        costly = self.exports or self.result.kind == "timeout"
        if not costly:
            if result := self._fails(self.case, fresh=True):
                self.result = result
            elif not self._find_earlier_calls():
                return False
        shrunk = Shrinker(self.variant, self.case, self.result, self._fails, self.end).shrink()
        if not (self.always_fresh or costly or self._fails(shrunk.case, fresh=True)):
            self.always_fresh = True  # the trials had left state behind, on which the smallest one leant
            shrunk = Shrinker(self.variant, self.case, self.result, self._fails, self.end).shrink()
        self.case, self.result, self.passing = shrunk.case, shrunk.result, shrunk.passing
        return True

    def _find_earlier_calls(self) -> bool:
        """Finds the fewest of the calls before the failure that bring it back."""
        self.always_fresh = True
        earlier = [case for case in self.failure.history if case.variant == self.case.variant]
        result = self._fails(self.case._replace(earlier=tuple(earlier)))
        if not result:
            return False
        part = len(earlier) // 2
        while part and monotonic() < self.end:
            for start in range(0, len(earlier), part):
                fewer = earlier[:start] + earlier[start + part :]
                if fewer and (found := self._fails(self.case._replace(earlier=tuple(fewer)))):
                    earlier, result, part = fewer, found, min(part, max(len(fewer) // 2, 1))
                    break
            else:
                part //= 2
        self.case, self.result = self.case._replace(earlier=tuple(earlier)), result
        return True

    def explained(self, failures: Sequence[Failure]) -> list[Failure]:
        """The failures that have this one's symptom, and all that it was found to need."""
        own = self.failure.case
        alike = [
            failure
            for failure in failures
            if symptom(failure.result) == self.symptom and failure.case.backend == own.backend
            if self.spec.variants[failure.case.variant].op == self.variant.op
            if not self.case.layouts or failure.case.layouts
            if "special" not in self.case.patterns.values() or "special" in failure.case.patterns.values()
        ]
        if self.case.layouts or self.always_fresh or self.exports:
            return alike
        # A fault of layout may hide among those of a plain one. Expanding changes the values, so it proves nothing.
        odd = [failure for failure in alike if failure.case.layouts and "expanded" not in failure.case.layouts.values()]
        contiguous = (failure.case._replace(layouts={}) for failure in odd[:_LAYOUT_SPOT_CHECKS])
        if sum(self._passes(case) for case in contiguous) > 1:
            return [failure for failure in alike if failure is self.failure or not failure.case.layouts]
        return alike

    def cause(self, explained: Sequence[Failure]) -> Cause:
        failed = [failure.case for failure in explained]
        found = Needs(self.variant, self.case, failed, self.passing, self._passes)
        needs = tuple(found) if self.reproduced else ("chance or other specs help: a fresh process did not fail",)
        result = self.result
        if result.kind == "values" and (self.case.earlier or (self.case.repeat and self._passes_alone())):
            result = result._replace(kind="state")
        ids = tuple(dict.fromkeys(failure.case.id for failure in (self.failure, *explained)))
        return Cause(result.kind, ids, result, needs, self.trials.save(self.case, result), self._error_map(explained))

    def _passes_alone(self) -> bool:
        return self.trials.run(self.case._replace(repeat=False), fresh=True).status == "passed"

    def _error_map(self, explained: Sequence[Failure]) -> ErrorMap | None:
        if self.symptom[0] != "values" or self.always_fresh or self.exports:
            return self.result.error_map
        # A case of some thousands of elements shows a pattern best.
        telling = min(
            explained,
            key=lambda failure: abs(simpler.elements(self.spec.variants[failure.case.variant], failure.case) - 4000),
        )
        return self.trials.run(telling.case).error_map or self.result.error_map
