"""Keeps a spec that hangs from costing its timeout once for each case."""

from collections.abc import Hashable

from tspec.plan.case import Case

_ENOUGH_FOR_A_PATTERN = 3
_MOST = 5


class Hangs:
    """After a few timeouts, cases with all that those had in common are left out; after a few more, every case."""

    def __init__(self) -> None:
        self.count = 0
        self._common: set[Hashable] = set()

    def add(self, case: Case) -> None:
        self._common = self._common & _traits(case) if self.count else _traits(case)
        self.count += 1

    def is_likely(self, case: Case) -> bool:
        return self.count >= _MOST or (self.count >= _ENOUGH_FOR_A_PATTERN and self._common <= _traits(case))


def _traits(case: Case) -> set[Hashable]:
    choices = (case.dims, case.picks, case.layouts, case.patterns)
    named = (item for choice in choices for item in choice.items())
    return {case.variant, case.dtype, case.device, case.backend, *named}
