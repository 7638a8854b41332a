"""Each output that has a gradient in the reference has one in the op."""

from torch import Tensor

from tspec.calls.context import CaseContext, Finding
from tspec.check_list import CheckInfo
from tspec.results import Fault
from tspec.saving.script import Script

INFO = CheckInfo(kinds={"gradient": "no gradient"}, needs=("result", "form"))


def run(case: CaseContext) -> Finding | Fault | None:
    call = case.call
    for label in call.upstream:
        output = case.attempt.outcome.outputs[label]
        if not isinstance(output, Tensor) or (not output.requires_grad and output.numel()):
            return Fault("gradient", f"{label} is cut off from autograd, unlike the reference's.", "gradient")
    if case.variant.grad and not call.gradients and all(operand.values.numel() for operand in call.operands):
        return Finding(notes=("no gradients were compared in cases without a floating input or parameter",))
    return None


def script(script: Script) -> None:
    script.may_refuse = False  # the backward pass raises
