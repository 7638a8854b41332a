"""Says what a fault needs in order to show.

A claim takes two kinds of evidence: the shrunk case passed without it, and no failed case of the run lacked it.
"""

from collections.abc import Callable, Iterator, Sequence

from tspec.diagnose import simplifications as simpler
from tspec.plan.binding import UPSTREAM, Binding, choice_key, choices
from tspec.plan.case import Case
from tspec.plan.constraints import is_allowed
from tspec.plan.tensor_options import describe_layout
from tspec.spec.arguments import Constant, DimOf, Layout, OneOf, Order
from tspec.spec.backends import capabilities_of
from tspec.spec.model import DimRun, Variant
from tspec.spec.patterns import PATTERNS

_MOST_CHOICES_TRIED = 8


class Needs:
    def __init__(
        self,
        variant: Variant,
        case: Case,
        failed: Sequence[Case],
        passed: Sequence[Case],
        passes: Callable[[Case], bool],
    ) -> None:
        """`case` is the shrunk one, `failed` are the run's, `passed` are the shrinker's, and `passes` tries another."""
        self.variant, self.case, self.passed, self.passes = variant, case, passed, passes
        self.failed = [case, *(other for other in failed if other.variant == case.variant)]
        self.can_try = not capabilities_of(case.backend).exports  # or each new trial would cost an export

    def __iter__(self) -> Iterator[str]:
        if self.case.earlier or self.case.repeat:
            yield "an earlier call was made"
        for field, path in simpler.plainer(self.variant, self.case):
            if any(path not in getattr(other, field) for other in self.passed):
                yield from self._oddity(field, path)
        for axis in simpler.axes(self.case):
            yield from self._size(axis)
        if self.can_try:
            yield from self._scalars()
            yield from self._dtypes()

    def _oddity(self, field: str, path: str) -> Iterator[str]:
        name = "the upstream gradient" if path == UPSTREAM else path
        seen = list(dict.fromkeys(getattr(case, field).get(path) for case in self.failed))
        if field == "picks":
            yield from [f"{name} is broadcast"] * all(seen)
        elif None not in seen:
            words = map(_layout_words if field == "layouts" else _pattern_words, seen)
            phrase = " or ".join(dict.fromkeys(words))
            yield f"{name} {phrase if 'has ' in phrase else phrase.replace(' or is ', ' or ')}"
        elif field == "layouts":
            yield f"a tensor is not contiguous, as when {name} {_layout_words(seen[0])}"

    def _size(self, axis: simpler.Axis) -> Iterator[str]:
        size, (name, place) = simpler.size_of(self.case, axis), axis
        dim = self.variant.dims[name]
        alike = [
            case for case in self.failed if case.dims.keys() == self.case.dims.keys() and axis in simpler.axes(case)
        ]
        sizes = {simpler.size_of(case, axis) for case in alike}
        tried = (simpler.size_of(case, axis) for case in self.passed if axis in simpler.axes(case))
        if below := [smaller for smaller in tried if smaller < min(sizes)]:
            yield f"{name if place is None else f'{name}[{place}]'} > {max(below)}"
        elif sizes == {size} and len(alike) > 2 and self.can_try and not isinstance(dim, DimRun):
            larger = [simpler.resized(self.case, axis, more)._replace(window=None) for more in dim[:9] if more > size]
            if larger and all(map(self._passes, larger[:3])):
                yield f"{name} = {size}"

    def _scalars(self) -> Iterator[str]:
        binding = Binding(self.variant, self.case)
        for name, argument in binding.arguments.items():
            if isinstance(argument, OneOf) and all(isinstance(choice, Constant) for choice in choices(argument)):
                key, picks = choice_key(name), range(len(choices(argument)))
            elif isinstance(argument, DimOf) and (rank := len(binding.shape_of(argument.name) or ())):
                key, picks = name, range(-rank, rank)
            else:
                continue
            seen = {repr(Binding(self.variant, case).argument(name)) for case in self.failed}
            others = [self.case._replace(picks={**self.case.picks, key: pick}) for pick in picks[:_MOST_CHOICES_TRIED]]
            others = [case for case in others if repr(Binding(self.variant, case).argument(name)) not in seen]
            if others and all(map(self._passes, others)):
                yield f"{name} is {' or '.join(sorted(seen))}"

    def _dtypes(self) -> Iterator[str]:
        seen = [dtype for dtype in self.variant.dtypes if any(case.dtype == dtype for case in self.failed)]
        others = [self.case._replace(dtype=dtype) for dtype in self.variant.dtypes if dtype not in seen]
        if others and all(map(self._passes, others)):
            yield f"the dtype is {' or '.join(seen)}"

    def _passes(self, case: Case) -> bool:
        return is_allowed(self.variant, case) and self.passes(case)


def _layout_words(layout: Layout) -> str:
    return "is permuted" if isinstance(layout, Order) else f"is {describe_layout(layout)}"


def _pattern_words(pattern: str) -> str:
    return PATTERNS[pattern].words or f"is {pattern}"
