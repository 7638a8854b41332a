"""One case from start to end: the reference, the op's calls, the guards and the verdict."""

import cmath
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import torch

from tspec.data.arguments import Arguments
from tspec.data.draw import Infeasible
from tspec.execute import repeats
from tspec.execute.aliasing import earlier_alias, input_alias
from tspec.execute.attempts import Attempt, Caller, Conditions
from tspec.execute.call import Call, Outcome
from tspec.execute.errors import Skip, SpecError, described, headline
from tspec.execute.judge import Judge, Verdict
from tspec.execute.poison import Poison, PoisonedAllocations
from tspec.execute.reference import ReferenceCall
from tspec.execute.subject import Subject
from tspec.execute.targets import resolve
from tspec.plan.binding import Binding
from tspec.plan.errors import PlanError
from tspec.plan.phase import Phase
from tspec.spec.model import Raises
from tspec.verdict.fault import Fault
from tspec.verdict.preprocess import preprocess


class CaseRun:
    def __init__(self, subject: Subject, call: Call, on_phase: Callable[[Phase], None]) -> None:
        self.subject, self.call, self.on_phase = subject, call, on_phase
        self.variant, self.case, self.waived = call.variant, call.case, call.variant.waived_guards
        self.caller = Caller(subject)

    def judge(self) -> Judge:
        self.on_phase(Phase.REFERENCE)
        if not self.variant.reference:
            if self.variant.grad:
                raise SpecError("`grad` compares gradients with the reference's, but this spec has no reference.")
            return Judge(self.subject, self.call, None, None)
        reference = ReferenceCall(self.subject, self.call)
        return Judge(self.subject, self.call, reference, self._expectation(reference))

    def verdict(self, *, with_map: bool) -> Verdict:
        if self.variant.raises:
            self.on_phase(Phase.OP)
            return Verdict(_raises_fault(self.caller.attempt(self.call), self.variant.raises))
        judge = self.judge()
        for earlier in self.earlier_calls():
            self._attempt(earlier)
        first = self._attempt(self.call)
        verdict = self._verdict_on(first, judge, with_map)
        if (
            first.error
            and judge.reference
            and (self.case.patterns or self.case.layouts)
            and judge.yardstick.is_lost_to_rounding()
        ):
            raise Skip(
                "outside_domain", f"The reference's result is all rounding error; the op raised {headline(first.error)}"
            )
        if verdict.fault and verdict.fault.kind == "values":
            verdict.fault = self._explained(first, verdict.fault)
        elif not verdict.fault and self.case.repeat:
            verdict.fault = self._repeat_fault(first, judge, with_map)
        return verdict

    def earlier_calls(self) -> Iterator[Call]:
        variant, case = self.variant, self.case
        for before in variant.before:
            stated = replace(variant, inputs=before.inputs, kwargs=before.kwargs, upstream=before.upstream)
            blanks = Binding(stated, case)
            blanks.bind_all()
            layouts = {path: tensor.layouts[0] for path, (tensor, _) in blanks.blanks.items() if tensor.layouts}
            yield Call(Arguments(stated, case._replace(layouts=layouts), resolve))
        others = list(case.earlier)
        if case.repeat and not variant.before and "state" not in self.waived:
            others.append(case._replace(seed=case.seed ^ 0x5A5A))
        for other in others:
            try:
                yield Call(Arguments(variant, other, resolve))
            except Infeasible:
                continue

    def _expectation(self, reference: ReferenceCall) -> Outcome:
        try:
            if "unwritten" in self.waived:
                with PoisonedAllocations(Poison(zeros=True), reference.device):
                    return reference.expectation()
            expected = reference.expectation()
        except (SpecError, PlanError):
            raise
        except (Exception, SystemExit) as error:
            if self._takes_plain_values():
                raise Skip("outside_domain", f"The reference raised {headline(error).splitlines()[0]}") from None
            return self._blame(error)
        if _only_nan(expected) and _all_finite(reference):
            raise Skip("outside_domain", "The reference gives only NaN for these finite inputs.")
        return expected

    def _blame(self, error: BaseException) -> Outcome:
        hint = (
            " (the reference is the op itself)" if self.variant.reference and not self.variant.reference.target else ""
        )
        raise SpecError(f"The reference{hint} raised {described(error)}") from None

    def _takes_plain_values(self) -> bool:
        try:
            ReferenceCall(
                self.subject, Call(Arguments(self.variant, self.case._replace(layouts={}), resolve, plain=True))
            ).expectation()
        except (Exception, SystemExit):
            return False
        return True

    def _attempt(self, call: Call, conditions: Conditions = repeats.FIRST) -> Attempt:
        self.on_phase(Phase.OP)
        attempt = self.caller.attempt(call, conditions)
        self.on_phase(Phase.REFERENCE)
        return attempt

    def _verdict_on(self, attempt: Attempt, judge: Judge, with_map: bool) -> Verdict:
        if attempt.fault:
            return Verdict(attempt.fault)
        verdict = judge.verdict(attempt.outcome, with_map=with_map)
        verdict.fault = verdict.fault or self._aliasing_fault(attempt, judge)
        return verdict

    def _aliasing_fault(self, attempt: Attempt, judge: Judge) -> Fault | None:
        if "aliasing" in self.waived or not self.subject.backend.keeps_layouts:
            return None
        fault = input_alias(self.call, attempt, None if self.subject.is_own_reference else judge.reference)
        if fault or len(self.caller.attempts) < 2:
            return fault
        module = self.subject.module
        return earlier_alias(
            self.caller.attempts, [*module.parameters(), *module.buffers()] if module is not None else []
        )

    def _explained(self, first: Attempt, fault: Fault) -> Fault:
        """Wrong values, put down to stray memory where changing that memory changes them."""
        if not self.subject.backend.keeps_layouts:
            return fault
        first = repeats.snapshot(first)
        second = repeats.snapshot(self._attempt(self.call, repeats.SECOND))
        self.on_phase(Phase.OP)
        cause = None if second.fault else repeats.memory_fault(self.caller, self.call, first, second)
        if cause is None:
            return fault
        # An op that ignores strides reads between the elements too, but the layout is the better clue.
        kind = fault.kind if cause.kind == "read_outside" and self.case.layouts else cause.kind
        return Fault(kind, f"{fault.message}\n{cause.message}", fault.error_map)

    def _repeat_fault(self, first: Attempt, judge: Judge, with_map: bool) -> Fault | None:
        first = repeats.snapshot(first)
        second = self._attempt(self.call, repeats.SECOND)
        if fault := second.fault or self._aliasing_fault(second, judge):
            return fault
        label = repeats.differing_output(self.call, first, second)
        if label is None:
            return None
        wrong = judge.verdict(second.outcome, with_map=with_map).fault
        self.on_phase(Phase.OP)
        cause = repeats.memory_fault(self.caller, self.call, first, repeats.snapshot(second))
        # Atomic additions make an ill-conditioned result vary a lot, which only `auto` can tell from a fault.
        rounding_explains = not wrong and judge.reference and not judge.variant.tolerance.of(self.case.dtype)
        if cause is None and "state" not in self.waived and not rounding_explains:
            cause = repeats.state_fault(label)
        if cause and wrong:
            return Fault(cause.kind, f"{wrong.message}\n{cause.message}", wrong.error_map)
        return cause


def _only_nan(expected: Outcome) -> bool:
    results = [output for label, output in expected.outputs.items() if label.startswith("Output")]
    return bool(results) and all(map(_is_all_nan, results))


def _is_all_nan(output: object) -> bool:
    if not isinstance(output, torch.Tensor):
        return isinstance(output, float) and math.isnan(output)
    # The first element nearly always settles it.
    return bool(output.numel()) and cmath.isnan(output[(0,) * output.dim()].item()) and bool(output.isnan().all())


def _all_finite(reference: ReferenceCall) -> bool:
    tensors = [operand.values for operand in reference.operands]
    return bool(tensors) and all(tensor.numel() and preprocess(tensor).isfinite().all() for tensor in tensors)


def _raises_fault(attempt: Attempt, raises: Raises) -> Fault | None:
    error = attempt.error
    wanted = raises.type + (f" matching {raises.match!r}" if raises.match else "")
    if error is None:
        crashed = attempt.fault if attempt.fault and attempt.fault.kind == "crash" else None
        return crashed or Fault("no_exception", f"The op returned, but should have raised {wanted}.")
    is_right_type = raises.type.rpartition(".")[2] in (base.__name__ for base in type(error).__mro__)
    if is_right_type and re.search(raises.match or "", str(error)):
        return None
    return Fault("exception", f"The op should have raised {wanted}, but raised {described(error)}")
