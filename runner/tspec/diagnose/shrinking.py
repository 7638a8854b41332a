"""Reduces a failed case to the smallest, plainest one that fails the same way, within a budget."""

from collections.abc import Callable, Sequence
from time import monotonic
from typing import Self

from tspec.diagnose import simplifications as simpler
from tspec.diagnose.simplifications import Axis
from tspec.plan.case import Case
from tspec.plan.constraints import is_allowed
from tspec.plan.sizes import nearest
from tspec.results import CaseResult
from tspec.spec.backends import capabilities_of
from tspec.spec.model import Variant

# Each new shape costs a backend an export.
_EXPORTS = 14
_MOST_PARTS = 32
_TRIALS = 400
_REDRAWS = 3
_CLEAR_MARGIN = 1.5


def _margin(result: CaseResult) -> float:
    return result.headroom.used if result.headroom and result.kind == "values" else _CLEAR_MARGIN


class Shrinker:
    def __init__(
        self, variant: Variant, case: Case, result: CaseResult, fails: Callable[[Case], CaseResult | None], end: float
    ) -> None:
        """`fails` gives a case's result if it fails in the same way. `end` is a time on the monotonic clock."""
        self.variant, self.case, self.result, self.fails, self.end = variant, case, result, fails, end
        self.passing: list[Case] = []
        self._exports = capabilities_of(case.backend).exports
        self._seen = {repr(case)}
        self._shapes = {repr((case.dims, case.layouts))}

    @property
    def is_spent(self) -> bool:
        return monotonic() > self.end or len(self._seen) > _TRIALS

    def shrink(self) -> Self:
        self._drop_oddities()
        if self._exports:
            self._leap()
        while not self.is_spent:
            before = self.case
            for axis in sorted(simpler.axes(self.case), key=lambda axis: -simpler.size_of(self.case, axis)):
                self._shrink_axis(axis)
            self._shrink_together()
            while any(self._try(case, redraws=_REDRAWS) for case in simpler.lower_ranks(self.variant, self.case)):
                pass
            self._drop_oddities()
            if self.case is before:
                break
        for index in range(len(self.case.earlier)):
            self._shrink_earlier(index)
        self._try(self.case._replace(coarse=True))
        return self

    def _shrink_earlier(self, index: int) -> None:
        """Tries each dim of an earlier call at its least, and at and just above the failing call's."""

        def attempt(call: Case) -> bool:
            earlier = (*self.case.earlier[:index], call, *self.case.earlier[index + 1 :])
            return is_allowed(self.variant, call) and self._try(self.case._replace(earlier=earlier))

        attempt(self.case.earlier[index]._replace(layouts={}, patterns={}, coarse=True))
        for axis in simpler.axes(self.case.earlier[index]):
            call = self.case.earlier[index]
            if sizes := simpler.smaller_sizes(self.variant, call, axis):
                own = simpler.size_of(self.case, axis) if axis in simpler.axes(self.case) else 0
                candidates = sorted({nearest(sizes, wanted) for wanted in (0, own, own + 1, 2 * own + 128)})
                any(attempt(simpler.resized(call, axis, size)) for size in candidates)

    def _try(self, case: Case, redraws: int = 0) -> bool:
        """Takes the case if it fails the same way, on its own values or on one of a few other draws."""
        if not is_allowed(self.variant, case):
            return False
        shape = repr((case.dims, case.layouts))
        if self._exports and shape not in self._shapes and len(self._shapes) > _EXPORTS:
            return False
        self._shapes.add(shape)
        passed = not self.is_spent
        for draw in range(redraws + 1):
            drawn = case._replace(seed=(case.seed + draw * 0x10101) % 2**32, window=None) if draw else case
            if self.is_spent or repr(drawn) in self._seen:
                continue
            self._seen.add(repr(drawn))
            result = self.fails(drawn)
            # A case that only just fails makes a regression that passes on another machine.
            if result and _margin(result) >= min(_margin(self.result), _CLEAR_MARGIN):
                self.case, self.result = drawn, result
                return True
            passed = passed and not result
        if passed:
            self.passing.append(case)
        return False

    def _drop_oddities(self) -> None:
        if self.case.repeat:
            self._try(self.case._replace(repeat=False))
        droppable = list(simpler.plainer(self.variant, self.case))
        for field in ("layouts", "patterns", "picks"):
            paths = [path for own, path in droppable if own == field]
            if paths and not self._try(simpler.without(self.case, field, paths)) and len(paths) > 1:
                for path in paths:
                    self._try(simpler.without(self.case, field, [path]))

    def _leap(self) -> None:
        """Tries a few tiny shapes at once, with many draws each, since a draw costs far less than an export."""
        for most in (2, 4):
            case = self.case
            for axis in simpler.axes(case):
                sizes = simpler.smaller_sizes(self.variant, case, axis)
                is_last = axis == simpler.axes(case)[-1]
                if sizes:
                    fitting = [size for size in sizes[:most] if size <= (most if is_last or most > 2 else 1)]
                    case = simpler.resized(case, axis, (fitting or sizes)[-1 if fitting else 0])
            if case is self.case or self._try(case, redraws=24):
                return

    def _shrink_axis(self, axis: Axis) -> None:
        sizes = self._allowed(axis, simpler.smaller_sizes(self.variant, self.case, axis))
        # Doubling first finds a small size even where failing is not monotonic, as with a tile's tail.
        low, index = 0, 0
        while index < len(sizes) and not self._try_size(axis, sizes[index], index < 2):
            low, index = index + 1, max(1, 2 * index)
        high = min(index, len(sizes))
        while low < high and not self.is_spent:
            middle = (low + high) // 2
            low, high = (low, middle) if self._try_size(axis, sizes[middle], False) else (middle + 1, high)

    def _allowed(self, axis: Axis, sizes: Sequence[int]) -> Sequence[int]:
        if not any(axis[0] in rule.names for rule in self.variant.where):
            return sizes
        return [size for size in sizes[:4096] if is_allowed(self.variant, simpler.resized(self.case, axis, size))]

    def _try_size(self, axis: Axis, size: int, thorough: bool) -> bool:
        """Keeps the first elements, or else the last, so that the one value that matters can be hemmed in."""
        case, spare = self.case, simpler.size_of(self.case, axis) - size
        if self._try(simpler.resized(case, axis, size)):
            return True
        if self.result.kind in ("crash", "timeout") and not case.patterns:
            return False
        # The parts between share the export of this shape, so they cost next to nothing.
        between = range(size, spare, size) if self._exports and spare < _MOST_PARTS * size else ()
        if any(self._try(simpler.resized(case, axis, size, skipped)) for skipped in between):
            return True
        return self._try(simpler.resized(case, axis, size, spare), redraws=_REDRAWS if thorough else 0)

    def _shrink_together(self) -> None:
        """Dims that `where` ties to each other can only shrink at once."""
        while self.variant.where:
            case = self.case
            for axis in simpler.axes(case):
                half = simpler.size_of(case, axis) // 2
                if half in simpler.smaller_sizes(self.variant, case, axis):
                    case = simpler.resized(case, axis, half)
            if case is self.case or not self._try(case):
                return
