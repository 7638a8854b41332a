"""Says what a shrunk case needs in order to fail. Each claim rests on a trial that passed without it."""

from collections.abc import Callable, Iterator, Sequence

from tspec.diagnose import simplifications as simpler
from tspec.plan.binding import UPSTREAM, Binding, choice_key, choices
from tspec.plan.case import Case
from tspec.plan.contents import describe_layout
from tspec.spec.arguments import Constant, DimOf, OneOf, Order
from tspec.spec.model import Variant

_PATTERN_WORDS = {"ties": "has ties or zeros", "special": "has NaN or infinities", "shifted": "has a large mean"}


def describe_needs(
    variant: Variant, case: Case, passing: Sequence[Case], passes: Callable[[Case], bool]
) -> Iterator[str]:
    """`passing` are trials that were seen to pass, and `passes` makes another."""
    if case.earlier or case.repeat:
        yield "an earlier call was made"
    for field, path in simpler.plainer(variant, case):
        if any(path not in getattr(other, field) for other in passing):
            yield _oddity(variant, case, field, path)
    for axis in simpler.axes(case):
        yield from _size_need(variant, case, axis, passing, passes)
    yield from _argument_needs(variant, case, passes)
    if case.backend == "eager":
        fine = [dtype for dtype in variant.dtypes if dtype != case.dtype and passes(case._replace(dtype=dtype))]
        if fine:
            yield f"the dtype is {' or '.join(dtype for dtype in variant.dtypes if dtype not in fine)}"


def _oddity(variant: Variant, case: Case, field: str, path: str) -> str:
    name = "the upstream gradient" if path == UPSTREAM else path
    if field == "picks":
        return f"{name} is broadcast"
    if field == "patterns":
        return f"{name} {_PATTERN_WORDS.get(case.patterns[path], f'is {case.patterns[path]}')}"
    layout = case.layouts[path]
    words = f"permuted in memory as {list(layout.dims)}" if isinstance(layout, Order) else describe_layout(layout)
    return f"{name} is {words}"


def _size_need(
    variant: Variant, case: Case, axis: simpler.Axis, passing: Sequence[Case], passes: Callable[[Case], bool]
) -> Iterator[str]:
    size, (name, place) = simpler.size_of(case, axis), axis
    label = name if place is None else f"{name}[{place}]"
    smaller = simpler.smaller_sizes(variant, case, axis)
    same_rank = (other for other in passing if axis in simpler.axes(other))
    if below := [tried for other in same_rank if (tried := simpler.size_of(other, axis)) in smaller]:
        yield f"{label} > {max(below)}"
    elif size < 2 and place is None and case.backend == "eager" and size + 1 in variant.dims[name]:  # type: ignore[operator]
        larger = [simpler.resized(case, axis, size + more)._replace(window=None) for more in (1, 2, 7)]
        larger = [other for other in larger if other.dims[name] in variant.dims[name]]  # type: ignore[operator]
        if all(simpler.is_allowed(variant, other) and passes(other) for other in larger):
            yield f"{label} = {size}"


def _argument_needs(variant: Variant, case: Case, passes: Callable[[Case], bool]) -> Iterator[str]:
    binding = Binding(variant, case)
    for name, argument in binding.arguments.items() if case.backend == "eager" else ():
        key, others = name, []
        if isinstance(argument, OneOf) and all(isinstance(choice, Constant) for choice in choices(argument)):
            key = choice_key(name)
            others = [pick for pick in range(len(choices(argument))) if pick != case.picks[key]]
        elif isinstance(argument, DimOf) and (rank := len(binding.shape_of(argument.name) or ())):
            others = [pick for pick in range(-rank, rank) if pick != binding.argument(name)]
        trials = [case._replace(picks={**case.picks, key: pick}) for pick in others[:8]]
        trials = [trial for trial in trials if simpler.is_allowed(variant, trial)]
        fine = [Binding(variant, trial).argument(name) for trial in trials if passes(trial)]
        if fine:
            yield (
                f"{name} is not {' or '.join(map(str, fine))}"
                if len(fine) < len(trials)
                else f"{name} = {binding.argument(name)}"
            )
