"""Keeps large cases from running out of memory together, where each alone would fit."""

import os
from contextlib import suppress
from pathlib import Path

from tspec.plan.binding import Binding
from tspec.plan.case import Case
from tspec.plan.errors import PlanError
from tspec.spec.expressions import ExpressionError
from tspec.spec.model import DimRun, Spec, Variant

_BYTES_PER_ELEMENT = 48  # of the inputs: their buffers, the reference's copies, float64 ones, and the outputs
_SMALL = 64 * 2**20


def memory_limit() -> int:
    limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        return min(limit, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return limit


class Needs:
    """About how much memory the cases of a spec take."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._all_small: dict[int, bool] = {}  # by variant

    def of(self, cases: list[Case]) -> int:
        """The largest need among them, in bytes; 0 if all are small, which is found without measuring each."""
        return max((self._of_case(case) for case in cases if not self._is_small(case)), default=0)

    def _is_small(self, case: Case) -> bool:
        if case.variant not in self._all_small:
            largest = case._replace(dims=_largest_dims(self._spec.variants[case.variant]), picks={})
            self._all_small[case.variant] = 0 < self._of_case(largest) < _SMALL
        return self._all_small[case.variant]

    def _of_case(self, case: Case) -> int:
        try:
            return 1 + Binding(self._spec.variants[case.variant], case).elements() * _BYTES_PER_ELEMENT
        except (PlanError, ExpressionError):  # the largest dims together need not be a valid case
            return 0


def _largest_dims(variant: Variant) -> dict[str, int | tuple[int, ...]]:
    def top(sizes: range | tuple[int, ...]) -> int:
        return sizes[-1] if isinstance(sizes, range) else max(sizes)

    dims = variant.dims.items()
    return {name: (top(dim.size),) * top(dim.rank) if isinstance(dim, DimRun) else top(dim) for name, dim in dims}
