"""The backward pass gives the same gradients when another forward pass comes before it, as in any deep model."""

from contextlib import suppress
from typing import Any

from tspec.calls.buffers import Buffer
from tspec.calls.call import Call
from tspec.calls.context import CaseContext
from tspec.calls.poison import ZEROS
from tspec.check_list import CheckInfo
from tspec.data.global_generators import generators_restored
from tspec.results import Fault
from tspec.saving.script import Script
from tspec.saving.script_text import indented

INFO = CheckInfo(order=115, kinds={"state": "depends on an earlier call"}, is_guard=True)


def run(case: CaseContext) -> Fault | None:
    first, other, call = case.previous, case.other, case.call
    # A module that changes its buffers may well have saved them for its backward pass, and so may its reference.
    if not (first and other and call.upstream) or case.faults or case.differing or case.attempt.changed_state:
        return None

    def with_other_forward(*args: Any, **kwargs: Any) -> Any:
        result = case.subject.op(*args, **kwargs)
        with generators_restored(case.subject.device), suppress(Exception):
            _forward(case, other)
        return result

    def difference(op: Any) -> str | None:
        attempt = case.caller.attempt(call, op=op)
        return "The backward pass" if attempt.error else call.differing_output(first, attempt.outcome)

    # A result that varies by itself, through atomic additions, would differ without the other call too.
    if (label := difference(with_other_forward)) and not difference(None) and difference(with_other_forward):
        between = "when the op is called on other inputs between its forward and its backward pass"
        return Fault("state", f"{label} changes {between}. Save what that needs on the autograd context.", "workspace")
    return None


def _forward(case: CaseContext, call: Call) -> None:
    tensors = {operand.path: Buffer(operand, ZEROS).tensor for operand in call.operands}
    call.track(tensors)
    args, kwargs = call.substituted(call.inputs.values(), call.kwargs, tensors)
    case.subject.op(*args, **kwargs)


def script(script: Script) -> None:
    script.compare_two_calls()
    script.may_refuse = False
    forward = script.calls.on_own_tensors(script.earlier[-1])
    script.second.before_backward.extend(["with torch.random.fork_rng():  # another forward pass", indented([forward])])
