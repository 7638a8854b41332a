"""Which of a case's layouts an op may refuse: those that its spec did not name."""

from tspec.plan.binding import UPSTREAM, Binding
from tspec.plan.case import Case
from tspec.spec.model import Variant

LAYOUTS_EXPLORED = "layouts_explored"  # the tag of a saved spec whose layouts nobody asked for


def without_unnamed_layouts(variant: Variant, case: Case) -> Case | None:
    """None if the case has no such layout."""
    if variant.raises:
        return None
    if LAYOUTS_EXPLORED in variant.tags:
        return case._replace(layouts={UPSTREAM: "contiguous"} if variant.upstream else {})
    if variant.layouts or not case.layouts:
        return None
    binding = Binding(variant, case)
    binding.bind_all()
    named = {path for path, (tensor, _) in binding.blanks.items() if tensor.layouts}
    kept = {path: layout for path, layout in case.layouts.items() if path in named}
    return case._replace(layouts=kept) if kept != case.layouts else None
