"""Keeps a case's verdict the same under `-k` and `--shard`, though an `xfail` entry is settled by all its cases."""

from collections.abc import Iterable, Sequence

from tspec.plan.case import Case
from tspec.plan.marks import matching
from tspec.spec.model import Mark, Spec


class ExtraCases:
    """The unselected cases of the `xfail` entries of selected ones. They run, unreported, until the entry fails."""

    def __init__(self, spec: Spec, selected: Sequence[Case], unselected: Sequence[Case]) -> None:
        self._spec = spec
        self.cases: list[Case] = []
        self._unsettled: set[Mark] = set()
        if unselected and any(variant.xfail for variant in spec.variants):
            self._unsettled = {mark for case in selected for mark in self._marks(case)}
            self.cases = [case for case in unselected if self._can_settle(case)]
        self.ids = {case.id for case in self.cases}

    def saw_fail(self, case: Case) -> None:
        self._unsettled.difference_update(self._marks(case))

    def is_needless(self, case: Case) -> bool:
        return case.id in self.ids and not self._can_settle(case)

    def _can_settle(self, case: Case) -> bool:
        return not self._unsettled.isdisjoint(self._marks(case))

    def _marks(self, case: Case) -> Iterable[Mark]:
        variant = self._spec.variants[case.variant]
        return matching(variant.xfail, variant, case)
