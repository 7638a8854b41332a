"""The op is right when a ranged dim goes far past its range, beyond 65,536, with the others small."""

from collections.abc import Callable
from time import process_time

from tspec.calls.context import CaseContext
from tspec.check_list import CheckInfo
from tspec.checks.promises._costs import Allocations, free_bytes
from tspec.checks.promises._other_inputs import broken_by
from tspec.checks.promises._verdicts import forgive_rounding, not_tried
from tspec.plan.case import Case
from tspec.plan.constraints import is_allowed
from tspec.plan.promises import without_promise
from tspec.results import Fault
from tspec.saving.script import Script

INFO = CheckInfo(order=200, kinds={"long_dims": "breaks on a long dim"})

_AUDIT_SECONDS = 15  # for one case, if the spec does not make the promise
_COPIES = 4  # of what the reference allocates, since the verdict runs it in float64 and with noise


def run(case: CaseContext) -> Fault | None:
    if case.tolerance():  # rounding errors grow with the length, which only `auto` allows for
        forgive_rounding(case)
    return broken_by(case, f"where {_in_words(case)}") if case.faults else None


def admit(case: CaseContext, prepare: Callable[[Case], CaseContext]) -> None:
    """Measures shorter cases first, since the cost of attention, say, grows with the square of its length."""
    shorter = [_shortened(case, times) for times in (256, 256, 64)]  # the first call may compile
    if case.detailed or not all(is_allowed(case.variant, each) for each in shorter):
        return
    _, (less_seconds, less_bytes), (seconds, size) = (_cost(prepare(each)) for each in shorter)
    growth = max(size / max(less_bytes, 1), 4) ** 3  # three more steps of four lead to the full length
    seconds, size = max(seconds - less_seconds, 0) * growth * 4 / 3, int(_COPIES * size * growth)
    most_seconds = case.variant.timeout if "long_dims" in case.variant.promises else _AUDIT_SECONDS
    if size > free_bytes(case.subject.device) or seconds > most_seconds:
        raise not_tried(f"{_in_words(case)} would take about {seconds:,.0f} s and {size / 2**30:,.1f} GiB.")


def _cost(case: CaseContext) -> tuple[float, int]:
    """The seconds of the op's call, and the bytes that the reference allocates."""
    with (allocations := Allocations()).watcher:
        case.run_reference()
    start = process_time()
    case.caller.attempt(case.call)
    return process_time() - start, allocations.bytes


def _long_dims(case: CaseContext) -> list[str]:
    usual = without_promise(case.variant, case.planned).dims
    return [name for name, size in case.planned.dims.items() if size != usual[name]]


def _in_words(case: CaseContext) -> str:
    return ", ".join(f"{name} = {case.planned.dims[name]}" for name in _long_dims(case))


def _shortened(case: CaseContext, times: int) -> Case:
    def short(size: int) -> int:
        return size // times if size > 1 << 16 else size

    dims = case.planned.dims.items()
    return case.planned._replace(
        dims={name: tuple(map(short, size)) if isinstance(size, tuple) else short(size) for name, size in dims}
    )


def script(script: Script) -> None:
    """The checks that found the fault repeat it."""
