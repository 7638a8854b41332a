"""`steps`: so many calls in a row, each judged as a case of its own from the state that the last one left.

The reference starts each step from the op's buffers, which the step before has just checked. With buffers of its own it
would differ from the op by the rounding of all earlier steps, which no tolerance for one call allows for.
"""

from collections.abc import Callable

from tspec.calls.context import CaseContext
from tspec.calls.modules import State
from tspec.execute.case_run import run_case
from tspec.plan.case import Case
from tspec.results import Fault


def run_steps(case: Case, prepare: Callable[[Case], CaseContext]) -> tuple[CaseContext, list[Fault]]:
    """The first step that has faults, or else the last."""
    context = prepare(case)
    steps = context.variant.steps
    if not steps:
        return context, run_case(context)
    replay_earlier_calls(context)
    while not (faults := run_case(context)) and context.planned.step + 1 < steps:
        previous, context = context, prepare(case.at_step(context.planned.step + 1))
        _carry_on(previous, context)
    if steps == 1:
        return context, faults
    context.faults = [_naming_step(fault, context) for fault in context.faults]
    return context, [_naming_step(fault, context) for fault in faults]


def replay_earlier_calls(context: CaseContext) -> None:
    """Brings a step to its state, by the calls of `before` and the steps ahead of it, and without judging them."""
    for call in filter(context.is_stated, context.earlier_calls()):
        context.caller.attempt(call)
        context.caller.carry_state()
    is_hidden = context.subject.module is None and context.subject.state
    _start(context, context.reference_state() if is_hidden else context.caller.state)


def _carry_on(previous: CaseContext, context: CaseContext) -> None:
    caller, subject = previous.caller, previous.subject
    if subject.module is not None and caller.attempts[-1] is not previous.attempt:  # a check has made another call
        caller.attempt(previous.call)
    caller.carry_state()
    context.caller.state = state = caller.state
    if subject.module is None and subject.state and previous.expected:  # the op's state is hidden
        previous.expected.reference.run(tensors := previous.expected.reference.copies())
        state = {name: tensors[name].detach() for name in subject.state}
    _start(context, state)


def _start(context: CaseContext, state: State | None) -> None:
    context.call.state, context.is_under_way = state, True
    if context.subject.module is None:  # hidden state cannot be set back for a second call
        context.planned = context.planned._replace(repeat=False)


def _naming_step(fault: Fault, context: CaseContext) -> Fault:
    return fault._replace(message=f"At step {context.planned.step}: {fault.message}")
