"""Keeps large cases from running out of memory together, where each alone would fit."""

from tspec.plan.binding import Binding
from tspec.plan.case import Case
from tspec.plan.errors import PlanError
from tspec.plan.memory import memory_needed
from tspec.spec.expressions import ExpressionError
from tspec.spec.model import DimRun, Spec, Variant

_SMALL = 64 * 2**20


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
            return 1 + memory_needed(Binding(self._spec.variants[case.variant], case))
        except (PlanError, ExpressionError):  # the largest dims together need not be a valid case
            return 0


def _largest_dims(variant: Variant) -> dict[str, int | tuple[int, ...]]:
    def top(sizes: range | tuple[int, ...]) -> int:
        return sizes[-1] if isinstance(sizes, range) else max(sizes)

    dims = variant.dims.items()
    return {name: (top(dim.size),) * top(dim.rank) if isinstance(dim, DimRun) else top(dim) for name, dim in dims}
