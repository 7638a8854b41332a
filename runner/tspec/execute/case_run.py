"""One case from start to end: the reference, the op's calls, the guards and the verdict."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import torch

from tspec.data.arguments import Arguments
from tspec.data.draw import Infeasible
from tspec.execute import repeats
from tspec.execute.aliasing import earlier_alias, input_alias
from tspec.execute.attempts import FIRST, SECOND, Attempt, Caller, Conditions
from tspec.execute.call import Call, is_contiguous
from tspec.execute.domain import expectation_in_domain
from tspec.execute.errors import Skip, SpecError, headline
from tspec.execute.judge import Judge, Verdict
from tspec.execute.raising import raises_fault
from tspec.execute.subject import Subject
from tspec.execute.targets import resolve
from tspec.plan.binding import Binding
from tspec.plan.phase import Phase
from tspec.results import Fault
from tspec.verdict.rounding.precision import is_inexact

_BEYOND_ROUNDING = 0.05  # an error that only a loose tolerance lets pass, and that may be poison
_DRAWS_BY_LAYOUT = (
    "the reference draws random numbers, so it was given the op's layouts where its result depends on them"
)


class CaseRun:
    def __init__(self, subject: Subject, call: Call) -> None:
        self.subject, self.call, self.on_phase = subject, call, subject.on_phase
        self.variant, self.case, self.waived = call.variant, call.case, call.variant.waived_guards
        self.caller = Caller(subject)

    def verdict(self, *, with_map: bool) -> Verdict:
        if self.variant.raises:
            for earlier in self.earlier_calls():
                self._attempt(earlier)
            return Verdict(raises_fault(self._attempt(self.call), self.variant.raises))
        judge = self.judge()
        for earlier in self.earlier_calls():
            self._attempt(earlier)
        first = self._attempt(self.call)
        if first.error:
            return Verdict(self._exception_fault(first, judge))
        verdict = judge.verdict(first.outcome, with_map=with_map) if not first.fault else Verdict(first.fault)
        if verdict.fault and verdict.fault.kind == "values" and self._draws_as_the_reference(first, judge):
            verdict = Verdict(notes=(_DRAWS_BY_LAYOUT,))
        if verdict.fault:
            verdict.fault = self._state_change(first, judge) or self._explained(first, verdict.fault)
        else:
            verdict.fault = self._guard_fault(first, judge)
        if not verdict.fault and (self.case.repeat or _may_hide_poison(verdict)):
            verdict.fault = self._repeat_fault(first, judge, with_map)
        return verdict

    def judge(self) -> Judge:
        if not self.variant.reference:
            if self.variant.grad:
                raise SpecError("`grad` compares gradients with the reference's, but this spec has no reference.")
            return Judge(self.subject, self.call, None)
        self._enter_reference()
        return Judge(self.subject, self.call, expectation_in_domain(self.subject, self.call))

    def earlier_calls(self, *, with_reference: bool = True) -> Iterator[Call]:
        """The reference gives them their upstream gradients, and keeps a divisor of zero from a kernel."""
        for arguments in self._earlier_arguments():
            with suppress(Infeasible, Skip):
                call = Call(arguments)
                is_needed = self.variant.grad or not all(is_inexact(operand.values) for operand in call.operands)
                if with_reference and is_needed and self.variant.reference and not self.variant.raises:
                    self._enter_reference()
                    with suppress(SpecError):
                        expectation_in_domain(self.subject, call)
                yield call

    def _earlier_arguments(self) -> Iterator[Arguments]:
        variant, case = self.variant, self.case
        for before in variant.before:
            stated = replace(variant, inputs=before.inputs, kwargs=before.kwargs, upstream=before.upstream)
            binding = Binding(stated, case)
            binding.bind_all()
            layouts = {path: tensor.layouts[0] for path, (tensor, _) in binding.blanks.items() if tensor.layouts}
            yield Arguments(stated, case._replace(layouts=layouts), resolve)
        for other in case.earlier:
            yield Arguments(variant, other, resolve)
        if case.repeat and not (variant.before or variant.raises or "state" in self.waived):
            yield Arguments(variant, case._replace(seed=case.seed ^ 0x5A5A), resolve)

    def _enter_reference(self) -> None:
        """An op that crashes as its own reference is still the one to blame."""
        self.on_phase(Phase.OP if self.subject.is_own_reference else Phase.REFERENCE)

    def _attempt(self, call: Call, conditions: Conditions = FIRST) -> Attempt:
        self.on_phase(Phase.OP)
        attempt = self.caller.attempt(call, conditions)
        self.on_phase(Phase.REFERENCE)
        return attempt

    def _draws_as_the_reference(self, attempt: Attempt, judge: Judge) -> bool:
        """Torch deals random numbers out in the order of memory, so a reference that draws needs the op's layouts."""
        if not judge.expected or all(map(is_contiguous, self.call.operands)):
            return False
        try:
            on_layouts = Attempt(*judge.expected.reference.on_same_layouts())
        except Exception:  # a reference that cannot take this layout says nothing about it
            return False
        has_drawn = not torch.equal(torch.get_rng_state(), torch.Generator().manual_seed(self.call.seed).get_state())
        return has_drawn and repeats.differing_output(self.call, on_layouts, attempt) is None

    def _exception_fault(self, attempt: Attempt, judge: Judge) -> Fault:
        assert attempt.error and attempt.fault
        is_explored = self.case.patterns or self.case.layouts
        if judge.expected and is_explored and judge.expected.yardstick.is_lost_to_rounding():
            reason = f"The reference's result is all rounding error; the op raised {headline(attempt.error)}"
            raise Skip("outside_domain", reason)
        # An error on a device may be sticky, so that no further call would say anything.
        if self.subject.backend.keeps_layouts and self.subject.device.type == "cpu":
            self.on_phase(Phase.OP)
            if cause := repeats.memory_behind_error(self.caller, self.call):
                return Fault(cause.kind, f"The op raised {attempt.fault.message}\n{cause.message}")
        return attempt.fault

    def _guard_fault(self, attempt: Attempt, judge: Judge) -> Fault | None:
        if fault := self._state_change(attempt, judge):
            return fault
        if "aliasing" in self.waived or not self.subject.backend.keeps_layouts:
            return None
        independent = None if self.subject.is_own_reference else judge.expected
        if independent and (fault := input_alias(self.call, attempt, independent.reference)):
            return fault
        if len(self.caller.attempts) < 2:
            return None
        module = self.subject.module
        return earlier_alias(self.caller.attempts, [] if module is None else [*module.parameters(), *module.buffers()])

    def _state_change(self, attempt: Attempt, judge: Judge) -> Fault | None:
        """A module's parameters are inputs too. It may change those that the reference changes."""
        if not attempt.changed_state or "changed_input" in self.waived:
            return None
        changed = set(attempt.changed_state) - self.subject.changing_buffers
        if changed and judge.expected:
            changed -= judge.expected.reference.changed_state()
        return Fault("changed_input", f"The op changed its module's {', '.join(sorted(changed))}.") if changed else None

    def _explained(self, first: Attempt, fault: Fault) -> Fault:
        """A wrong result, put down to stray memory where changing that memory changes it."""
        if fault.kind not in ("values", "check") or not self.subject.backend.keeps_layouts:
            return fault
        first = repeats.snapshot(first)
        second = repeats.snapshot(self._attempt(self.call, SECOND))
        self.on_phase(Phase.OP)
        cause = None if second.fault else repeats.memory_fault(self.caller, self.call, first, second)
        if cause is None:
            return fault
        # An op that ignores strides reads between the elements too, but the layout is the better clue.
        is_of_layout = cause.kind == "read_outside" and not all(map(is_contiguous, self.call.given))
        kind = fault.kind if is_of_layout else cause.kind
        return Fault(kind, f"{fault.message}\n{cause.message}", error_map=fault.error_map)

    def _repeat_fault(self, first: Attempt, judge: Judge, with_map: bool) -> Fault | None:
        if not (self.case.repeat or self.subject.backend.keeps_layouts):
            return None
        first = repeats.snapshot(first)
        second = self._attempt(self.call, SECOND)
        # What only a second call shows is left to the cases that are repeated, whose regressions then make two.
        if self.case.repeat and (fault := second.fault or self._guard_fault(second, judge)):
            return fault
        label = None if second.fault else repeats.differing_output(self.call, first, second)
        if label is None:
            return None
        wrong = judge.verdict(second.outcome, with_map=with_map).fault
        self.on_phase(Phase.OP)
        cause = repeats.memory_fault(self.caller, self.call, first, repeats.snapshot(second))
        # Atomic additions make an ill-conditioned result vary a lot, which only `auto` can tell from a fault.
        rounding_explains = not wrong and judge.expected and not judge.tolerance(None) and not judge.left_to_check()
        if cause is None and self.case.repeat and "state" not in self.waived and not rounding_explains:
            cause = repeats.state_fault(label)
        if cause and wrong:
            return Fault(cause.kind, f"{wrong.message}\n{cause.message}", error_map=wrong.error_map)
        return cause or (wrong if self.case.repeat else None)


def _may_hide_poison(verdict: Verdict) -> bool:
    """Whether only a second call, on other poison, can show that the result holds none."""
    return bool(verdict.unseen) or any(
        judged.comparison.headroom.tolerance > _BEYOND_ROUNDING or verdict.pairs[label][0].dtype == torch.bool
        for label, judged in verdict.judged.items()
    )
