"""Tells an op that declines a layout from one that is broken on it."""

import torch

from tspec.calls.attempts import is_device_error
from tspec.calls.buffers import Buffer
from tspec.calls.context import CaseContext
from tspec.calls.errors import Skip, first_line
from tspec.calls.patches import PATCHES
from tspec.calls.poison import ZEROS
from tspec.calls.refusals import is_mistake, refusable_operands, unnamed_layouts
from tspec.calls.targets import is_torchs_own
from tspec.verdict.memory_errors import lack_of_memory


def is_refusal(case: CaseContext) -> bool:
    """Whether the exception can be the op's own way to say no. The case must then pass without those layouts."""
    error = case.attempt.error
    if not error or [fault.kind for fault in case.faults] != ["exception"] or not refusable_operands(case.call):
        return False
    if is_device_error(error, case.subject.device) or lack_of_memory(error):
        return False
    error = _without_backend_and_device(case, error)
    return isinstance(error, Exception) and not is_mistake(error)


def skip_if_outside_domain(case: CaseContext) -> None:
    """Raises Skip for a layout that the spec does not name, and on which the reference raises as the op does."""
    error = case.attempt.error
    if not (error and case.expected and unnamed_layouts(case.call)) or case.subject.is_own_reference:
        return
    if [fault.kind for fault in case.faults] != ["exception"] or case.subject.is_wrapped:
        return
    try:
        case.expected.reference.on_same_layouts()
    except Exception as theirs:
        if first_line(theirs) == first_line(error):
            raise Skip("outside_domain", f"On this layout, the reference too raised {first_line(error)}") from None


def _without_backend_and_device(case: CaseContext, error: BaseException) -> BaseException | None:
    """What the op itself raises on these layouts. Only an op that is known to run on the CPU is tried there."""
    subject, call, stated = case.subject, case.call, case.variant.reference
    has_cpu_form = is_torchs_own(case.variant.op) or bool(stated and not (stated.target or stated.same_device))
    device = torch.device("cpu") if has_cpu_form else subject.device
    if not subject.is_wrapped and device == subject.device:
        return error
    try:
        if case.expected and stated and not stated.target:
            case.expected.reference.on_same_layouts()
        elif subject.module is not None and device != subject.device:
            return error
        else:
            moved = (operand._replace(values=operand.values.to(device)) for operand in call.operands)
            tensors = {operand.path: Buffer(operand, ZEROS).tensor for operand in moved}
            with PATCHES.applied():
                call.through(subject.target if subject.module is None else subject.module, tensors)
    except Exception as own:
        return own
    return None
