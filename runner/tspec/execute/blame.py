"""Who is to blame when a device breaks, memory runs out, or a device lacks a kernel. No check can tell these alone."""

import re
import traceback
from collections.abc import Callable
from typing import NamedTuple

import torch

from tspec.calls.context import CaseContext
from tspec.calls.devices import accelerator_in_use, free_share, sticky_error
from tspec.calls.errors import Skip, described, first_line, headline
from tspec.calls.settings import SETTINGS
from tspec.calls.targets import is_torchs_own
from tspec.check_list import CHECKS, GUARDS
from tspec.plan.phase import Phase
from tspec.results import CaseResult, Status
from tspec.spec.arguments import Target
from tspec.spec.model import Variant
from tspec.verdict.memory_errors import causes_of, lack_of_memory

_CPU = torch.device("cpu")
_NO_KERNEL = re.compile(r"^NotImplementedError|\" not implemented for '")


class DeviceWatch:
    """Follows the phases of a case, and waits for the device at the end of each.

    A kernel's error shows only at some later call. The wait ties it to the phase that launched the kernel.
    """

    def __init__(self, on_phase: Callable[[Phase], None]) -> None:
        self.device = _CPU
        self.broken: tuple[Phase, RuntimeError] | None = None
        self._on_phase, self._phase = on_phase, Phase.SETUP
        self._has_called_op = False

    def begin_case(self) -> None:
        self.device, self._phase, self._has_called_op = _CPU, Phase.SETUP, False
        self._on_phase(Phase.SETUP)

    def enter(self, phase: Phase) -> None:
        if self.device is not _CPU and not self.broken and (error := sticky_error(self.device)):
            self.broken = self._phase, error
        SETTINGS.restore_after_imports()
        self._phase = phase
        if phase == Phase.OP:
            self._has_called_op = True
            SETTINGS.begin_call()
        self._on_phase(phase)

    def use(self, device: torch.device) -> None:
        self.device = _CPU if device.type == "cpu" else device

    def end_case(self, *, has_passed: bool) -> None:
        if self.device is not _CPU:
            self.enter(self._phase)
        elif not has_passed and (device := accelerator_in_use()) and (error := sticky_error(device)):
            self.broken = (Phase.OP if self._has_called_op else self._phase), error


class Raised(NamedTuple):
    error: BaseException
    by_op: bool


def reassigned(
    result: CaseResult, raised: Raised | None, variant: Variant, watch: DeviceWatch, *, has_room: bool
) -> CaseResult:
    """The result with the right party blamed. `has_room` says that the op had most of the machine's memory."""
    has_passed = result.status == "passed"
    if watch.broken and not (variant.raises and has_passed):
        phase, sticky = watch.broken
        return _with_broken_device(result, phase, raised.error if raised and raised.by_op else sticky)
    if has_passed or not raised:
        return result
    if lack := lack_of_memory(raised.error):
        if raised.by_op and has_room and _had_room_on(watch.device, raised.error):
            return result
        message = f"There was too little memory for this case and the copies that judge it: {first_line(lack)[:200]}"
        return _ended(result, "skipped", "no_memory", message)
    if raised.by_op and not variant.raises and _is_missing_kernel(raised.error, variant.op, watch.device):
        message = f"Torch does not support this call on {result.device}: {first_line(raised.error)[:200]}"
        return _ended(result, "skipped", "unsupported", message)
    return result


def excuse_interpreter(case: CaseContext) -> None:
    """Raises Skip for faults that come of Triton's interpreter. Those that a guard finds hold whatever the values."""
    guarded = (fault for fault in case.faults if fault.kind in GUARDS and not CHECKS[fault.check].explains_all)
    if SETTINGS.was_miscomputed and not any(guarded):
        dtypes = {case.subject.dtype, *(operand.values.dtype for operand in case.call.given)}
        if case.planned.promise or torch.bfloat16 in dtypes:
            raise Skip("unsupported", "It needs bfloat16, which Triton's interpreter miscomputes.")


def _with_broken_device(result: CaseResult, phase: Phase, error: BaseException) -> CaseResult:
    if phase in (Phase.OP, Phase.EXPORT):
        return _ended(result, "failed", "crash", f"The op crashed on the device: {_without_advice(described(error))}")
    who = "The reference or check" if phase == Phase.REFERENCE else "The set-up of this case, or an earlier case,"
    return _ended(result, "error", "crash", f"{who} crashed on the device: {first_line(error)}")


def _had_room_on(device: torch.device, error: BaseException) -> bool:
    """Whether an op that ran out of memory had half of the device to itself, beside the runner's tensors."""
    for cause in causes_of(error):
        traceback.clear_frames(cause.__traceback__)  # frees the op's own tensors
    return device.type == "cpu" or free_share(device) > 0.5


def _is_missing_kernel(error: BaseException, op: Target, device: torch.device) -> bool:
    """Torch does not promise each op for each dtype on each device. For a user's op the spec does."""
    return device.type != "cpu" and is_torchs_own(op) and bool(_NO_KERNEL.search(headline(error)))


def _ended(result: CaseResult, status: Status, kind: str, message: str) -> CaseResult:
    return CaseResult(result.id, status, result.dtype, result.device, result.backend, kind, message, result.seconds)


def _without_advice(message: str) -> str:
    """CUDA's errors end with lines on how to debug them, which would crowd out the op's frames."""
    first, *rest = message.splitlines()
    return "\n".join([first, *(line for line in rest if line.startswith("at "))])
