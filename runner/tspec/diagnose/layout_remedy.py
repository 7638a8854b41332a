"""Offers `layout: contiguous` for a fault that needs a layout which the spec did not name."""

from collections.abc import Callable

from tspec.diagnose import simplifications as simpler
from tspec.plan.binding import UPSTREAM
from tspec.plan.case import Case
from tspec.results import CaseResult
from tspec.spec.model import Variant


def with_layout_remedy(variant: Variant, case: Case, result: CaseResult, passes: Callable[[Case], bool]) -> CaseResult:
    """The layout of an upstream gradient gets none, since no caller of the op can choose it."""
    if variant.layouts or UPSTREAM in case.layouts or not result.faults:
        return result
    if result.faults[0].remedy and not result.faults[0].excesses:  # a wider tolerance is the worse answer
        return result
    unnamed = [path for field, path in simpler.plainer(variant, case) if field == "layouts"]
    if not unnamed or not passes(simpler.without(case, "layouts", unnamed)):
        return result
    first, *others = result.faults
    return result._replace(faults=(first._replace(remedy="layout: contiguous", excesses=()), *others))
