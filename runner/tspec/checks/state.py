"""Two calls with the same inputs give the same result, and a module keeps the state that its reference keeps."""

from tspec.calls.context import CaseContext
from tspec.check_list import CheckInfo
from tspec.results import Fault
from tspec.saving.script import Script

INFO = CheckInfo(order=110, kinds={"state": "depends on an earlier call"}, is_guard=True, explains=("values", "check"))

_FORGETS = "forgets"


def run(case: CaseContext) -> Fault | None:
    return _difference(case) if case.previous else _forgotten_state(case)


def _forgotten_state(case: CaseContext) -> Fault | None:
    """In training, buffers are compared as outputs."""
    module = case.subject.module
    if case.faults or module is None or module.training or not (case.planned.repeat and any(module.named_buffers())):
        return None
    if not case.attempt.changed_state and (
        names := sorted(case.changed_by_reference & dict(module.named_buffers()).keys())
    ):
        return Fault("state", f"The reference updates its buffer {names[0]}, but the op keeps no state.", _FORGETS)
    return None


def _difference(case: CaseContext) -> Fault | None:
    if not case.differing or any(fault.kind not in INFO.explains for fault in case.faults):
        return None
    # Atomic additions make an ill-conditioned result vary a lot, which only `auto` can tell from a fault.
    if not case.faults and case.expected and not case.tolerance() and not case.left_to_check():
        return None
    message = f"{case.differing} differs between two calls with the same inputs and the same random state."
    return Fault("state", message, case.faults[0].detail if case.faults else "", is_cause=True)


def script(script: Script) -> None:
    if script.fault.detail == _FORGETS:
        script.before_call("earlier = copy.deepcopy(module.state_dict())")
        script.after_call("kept = [not torch.equal(earlier[name], got) for name, got in module.state_dict().items()]")
        script.after_call("assert any(kept), 'it keeps no state'")
    elif script.calls_twice:
        script.compare_two_calls()
