"""The op is right when a ranged dim goes far past its range, beyond 65,536."""

import math
from collections.abc import Callable
from time import process_time

from tspec.calls.context import CaseContext, Finding
from tspec.calls.errors import Skip, SpecError
from tspec.calls.prepared import Prepared
from tspec.check_list import CheckInfo
from tspec.checks.promises._costs import Allocations, Cost, free_bytes, growing_costs
from tspec.checks.promises._verdicts import broken_by, not_tried
from tspec.plan.case import Case
from tspec.plan.constraints import is_allowed
from tspec.plan.promises import without_promise
from tspec.plan.sizes import Size
from tspec.saving.script import Script

INFO = CheckInfo(kinds={"long_dims": "breaks on a long dim"})

_AUDIT_SECONDS = 15  # for one case, if the spec does not make the promise
_REHEARSALS = (16, 64, 256, 1024)  # lengths
_COPIES = 4  # of what the reference allocates, since the verdict runs it in float64 and with noise


def run(case: CaseContext) -> Finding | None:
    # Rounding errors grow with the length, which only `auto` allows for.
    return broken_by(case, f"where {_in_words(case)}", roughly=bool(case.tolerance()))


def admit(case: Prepared, prepare: Callable[[Case], Prepared]) -> None:
    """Measures shorter cases first, since the cost of attention, say, grows with the square of its length."""
    if case.detailed or not (names := _long_dims(case)):
        return
    full = _length(case.planned.dims[names[0]])
    most_seconds = case.variant.timeout if "long_dims" in case.variant.promises else _AUDIT_SECONDS
    for before, now in growing_costs(_REHEARSALS, lambda length: _cost(case, prepare, names, length)):
        step = now.size / before.size
        power = math.log(max(now.bytes / max(before.bytes, 1), step), step) if step > 1 else 1
        growth = (full / now.size) ** power
        seconds, size = now.seconds_beyond(before) * growth * 4 / 3, int(_COPIES * now.bytes * growth)
        if size > free_bytes(case.subject.device):
            raise not_tried(f"{_in_words(case)} would take at least {size / 2**30:,.1f} GiB.")
        if seconds > most_seconds:
            raise not_tried(f"{_in_words(case)} would take at least {seconds:,.0f} s.")


def _cost(case: Prepared, prepare: Callable[[Case], Prepared], names: list[str], least: int) -> Cost | None:
    """The seconds of the op's call and the bytes that the reference allocates, at the first length that is allowed."""
    for length in range(least, 2 * least + 1):
        if is_allowed(case.variant, shortened := _shortened(case.planned, names, length)):
            break
    else:
        return None
    try:
        short = prepare(shortened)
        with (allocations := Allocations()).watcher:
            short = short.with_expectation()
    except (Skip, SpecError):  # the length may be below the spec's range
        return None
    start = process_time()
    short.caller.attempt(short.call)
    return Cost(length, process_time() - start, allocations.bytes)


def _long_dims(case: Prepared) -> list[str]:
    usual = without_promise(case.variant, case.planned).dims
    return [name for name, size in case.planned.dims.items() if size != usual[name]]


def _in_words(case: Prepared) -> str:
    return ", ".join(f"{name} = {case.planned.dims[name]}" for name in _long_dims(case))


def _length(size: Size) -> int:
    return max(size) if isinstance(size, tuple) else size


def _shortened(planned: Case, names: list[str], length: int) -> Case:
    def short(size: Size) -> Size:
        return tuple(length if each == max(size) else each for each in size) if isinstance(size, tuple) else length

    return planned._replace(dims={**planned.dims, **{name: short(planned.dims[name]) for name in names}})


def script(script: Script) -> None:
    """The checks that found the fault repeat it."""
