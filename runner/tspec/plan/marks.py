"""Which `skip` and `xfail` entries hold for a case."""

from collections.abc import Sequence

from tspec.plan.binding import UPSTREAM, Binding
from tspec.plan.case import Case
from tspec.plan.constraints import holds
from tspec.spec.arguments import Order
from tspec.spec.model import Mark, Variant


def matching(marks: Sequence[Mark], variant: Variant, case: Case) -> list[Mark]:
    if not marks:
        return []
    scope = Binding(variant, case)
    scope["values"] = {case.patterns.get(path, "normal") for path in scope.random_paths()}
    layouts = (case.layouts.get(path, "contiguous") for path in [*scope.blanks, *[UPSTREAM] * bool(variant.grad)])
    scope["layout"] = {"transposed" if isinstance(layout, Order) else layout for layout in layouts}
    return [mark for mark in marks if mark.when is None or holds(mark.when, scope)]
