"""Judges what the op returned against all that the spec expects of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from tspec.data.arguments import literal_tensor
from tspec.execute.call import Call, Outcome, gradient_label, output_rules
from tspec.execute.checks import run_check, takes_expected
from tspec.execute.errors import SpecError
from tspec.execute.output_rules import rule_fault, with_ties_settled
from tspec.execute.reference import ReferenceCall
from tspec.execute.subject import Subject
from tspec.nesting import leaves, map_leaves
from tspec.results import Headroom
from tspec.spec.model import EXACT, Output, Stated
from tspec.verdict.comparison import fault_of
from tspec.verdict.fault import Fault
from tspec.verdict.preprocess import as_tensor, preprocess
from tspec.verdict.rounding.auto import Judged, judge_auto, judge_stated
from tspec.verdict.rounding.precision import FLOAT32_UNIT, is_inexact, working_slack
from tspec.verdict.rounding.yardstick import Yardstick
from tspec.verdict.structure import device_fault, is_comparable, paired, structure_fault

_NO_RULE = Output()
_SELF_HINT = (
    "\nThe reference is the op itself, in float64. If a default of the op depends on the dtype, such as an eps,"
    " state it in the spec."
)
_NO_WIDER_TYPE = "only layouts and guards were checked where the op is its own reference and has no wider type"
_CHECK_DECIDES = "values were judged by the check alone; list `outputs` to compare some with the reference too"


@dataclass
class Verdict:
    fault: Fault | None = None
    judged: dict[str, Judged] = field(default_factory=dict)
    pairs: dict[str, tuple[Tensor, Tensor]] = field(default_factory=dict)  # actual and expected, by label
    notes: tuple[str, ...] = ()

    @property
    def headroom(self) -> Headroom | None:
        worst = None
        for judged in self.judged.values():
            worst = judged.comparison.headroom.merged(worst) if worst else judged.comparison.headroom
        return worst


class Judge:
    def __init__(self, subject: Subject, call: Call, reference: ReferenceCall | None, expected: Outcome | None) -> None:
        self.subject, self.call, self.variant = subject, call, call.variant
        self.reference, self.expected = reference, expected

    @cached_property
    def yardstick(self) -> Yardstick:
        assert self.reference and self.expected
        return self.reference.yardstick(self.expected)

    @property
    def gradients(self) -> dict[str, str]:
        """The input that each gradient belongs to, by the gradient's label."""
        return {gradient_label(path): path for path in self.yardstick.inputs} if self.variant.grad else {}

    def tolerance(self, rule: Output) -> Stated | None:
        return (rule.tolerance or self.variant.tolerance).of(self.call.case.dtype)

    def verdict(self, outcome: Outcome, *, with_map: bool = False) -> Verdict:
        verdict, rules = Verdict(), output_rules(self.call, outcome.result)
        verdict.fault = self._match(outcome, rules, verdict) or self._compare(rules, verdict, with_map)
        if not verdict.fault and (rules or self.variant.check):
            verdict.fault = self._judge_extras(outcome, rules, verdict, with_map)
        if not (verdict.fault or verdict.judged or self.variant.check or any(map(_constrains, rules.values()))):
            raise SpecError(
                "Nothing was tested: the result has no tensor-or-scalar-like to compare, and there is no `check`."
            )
        return verdict

    def _match(self, outcome: Outcome, rules: dict[str, Output], verdict: Verdict) -> Fault | None:
        """Checks all but the values, and pairs each output with what is expected of it."""
        if fault := self._structure_fault(outcome, rules):
            return fault
        returned = [id(leaf) for _, leaf in leaves(outcome.result)] if self.call.written else []
        for label, output in outcome.outputs.items():
            rule = rules.get(label, _NO_RULE)
            if rule.ignore or not is_comparable(output) or (label.startswith("Written") and id(output) in returned):
                continue
            if self.expected and label in self.expected.outputs:
                wanted = self.expected.outputs[label]
                if rule.dtype and self.variant.reference and self.variant.reference.dtype:
                    wanted = as_tensor(wanted).to(getattr(torch, rule.dtype))
                if isinstance(pair := paired(label, output, wanted), Fault):
                    return pair
                verdict.pairs[label] = pair
            if isinstance(output, Tensor) and (fault := device_fault(label, output, self.device_of(label))):
                return fault
            if rule is not _NO_RULE and (fault := rule_fault(label, as_tensor(output), rule, self.call)):
                return fault
        return None

    def _structure_fault(self, outcome: Outcome, rules: dict[str, Output]) -> Fault | None:
        actual, listed = outcome.result, len(self.variant.outputs)
        if self.expected and not (isinstance(actual, Tensor) and isinstance(self.expected.result, Tensor)):
            ignored = {
                id(side.outputs.get(label))
                for label in rules
                if rules[label].ignore
                for side in (outcome, self.expected)
            }
            sides = [
                map_leaves(lambda leaf: 0 if id(leaf) in ignored else leaf, side.result)
                for side in (outcome, self.expected)
            ]
            if structure_fault(actual, self.expected.result) and (fault := structure_fault(*sides)):
                return fault
        if listed > (count := sum(1 for _ in leaves(actual)) if listed else 0):
            problem = f"`outputs` has {listed} entries, but the result has {count}."
            if self.expected:
                raise SpecError(problem)
            return Fault("structure", problem)
        for label, rule in rules.items():
            if _constrains(rule) and not is_comparable(outcome.outputs[label]):
                return Fault("structure", f"{label} is {outcome.outputs[label]!r:.80}, not a tensor-or-scalar-like.")
        return None

    def device_of(self, label: str) -> torch.device:
        """The case's device, unless the spec put the tensors that matter elsewhere."""
        operands = self.call.operands
        for operand in operands if not label.startswith("Output") else ():
            if label.endswith(f" {operand.path}"):
                return operand.values.device
        on_it = not operands or any(operand.values.device.type == self.subject.device.type for operand in operands)
        return self.subject.device if on_it else operands[0].values.device

    def compares(self, label: str) -> bool:
        """A check is for what the reference cannot settle, so one that has taken over the result is left to it."""
        variant = self.variant
        if not (variant.check and variant.reference) or variant.outputs or not label.startswith("Output"):
            return True
        return variant.reference.target is not None and not takes_expected(variant.check)

    def wider_run(self) -> dict[str, Tensor] | None:
        """The op is never its own yardstick. Where it would be, what is expected is its float64 result, rounded."""
        if not self.subject.is_own_reference:
            return None
        own = self.yardstick.outputs
        floats = [tensor for tensor in (*self.yardstick.inputs.values(), *own.values()) if is_inexact(tensor)]
        if all(tensor.dtype.to_real().itemsize == 8 for tensor in floats) or not self.yardstick.exact.is_wide:
            return None
        return {label: values.to(own[label].dtype) for label, values in self.yardstick.exact.values.items()}

    def _compare(self, rules: dict[str, Output], verdict: Verdict, with_map: bool) -> Fault | None:
        if self.variant.check and not all(map(self.compares, verdict.pairs)):
            verdict.pairs = {label: pair for label, pair in verdict.pairs.items() if self.compares(label)}
            verdict.notes += (_CHECK_DECIDES,)
        pairs, is_own = verdict.pairs, self.subject.is_own_reference
        wider = self.wider_run() if pairs else None
        if wider:
            pairs.update({label: (actual, wider[label].to(actual.dtype)) for label, (actual, _) in pairs.items()})
        elif is_own and pairs:
            verdict.notes += (_NO_WIDER_TYPE,)
        under_auto = {}
        for label, (actual, expected) in pairs.items():
            rule = rules.get(label, _NO_RULE)
            if rule.any_tie:
                actual = with_ties_settled(actual, expected, rule, self.call)
            if stated := self.tolerance(rule):
                verdict.judged[label] = judge_stated(actual, expected, stated)
            else:
                under_auto[label] = (actual, expected)
        if under_auto:
            verdict.judged |= judge_auto(under_auto, self.yardstick, independent=not is_own, gradients=self.gradients)
        fault = _first_fault(verdict, pairs, with_map)
        return fault._replace(message=fault.message + _SELF_HINT) if fault and wider else fault

    def _judge_extras(
        self, outcome: Outcome, rules: dict[str, Output], verdict: Verdict, with_map: bool
    ) -> Fault | None:
        """The expected `data`, and then the `check`."""
        extras = list(self._expected_data(outcome, rules))
        if self.variant.check:
            given = {"result": outcome.result} | ({"expected": self.expected.result} if self.expected else {})
            if isinstance(checked := run_check(self.variant.check, self.call, given), Fault):
                return checked
            extras += [(label, *pair, _NO_RULE) for label, pair in checked.items()]
        pairs = {}
        for label, actual, expected, rule in extras:
            if isinstance(actual, Tensor) and isinstance(expected, Tensor):
                common = min(actual.dtype, expected.dtype, key=lambda dtype: dtype.itemsize)
                common = (
                    common
                    if is_inexact(actual) and is_inexact(expected)
                    else torch.promote_types(actual.dtype, expected.dtype)
                )
                actual, expected = actual.to(common), expected.to(common)
            if isinstance(pair := paired(label, actual, expected), Fault):
                return pair
            pairs[label] = verdict.pairs[label] = pair
            verdict.judged[label] = judge_stated(*pair, self.tolerance(rule) or self.at_scale_of(pair[1], rule))
        return _first_fault(verdict, pairs, with_map)

    @staticmethod
    def _expected_data(outcome: Outcome, rules: dict[str, Output]) -> Iterator[tuple[str, Any, Any, Output]]:
        for label, rule in rules.items():
            if rule.data is not None:
                actual = as_tensor(outcome.outputs[label])
                whole = (
                    all(leaf == () or leaf % 1 == 0 for _, leaf in leaves(rule.data))
                    if not is_inexact(actual)
                    else True
                )
                data = literal_tensor(rule.data, actual.dtype if whole else torch.float64, label)
                yield f"{label} (expected data)", actual, data, rule

    def at_scale_of(self, expected: Tensor, rule: Output) -> Stated:
        """What `auto` means with no reference to run: rounding at the scale of the whole tensor."""
        if not is_inexact(expected) or not expected.numel():
            return EXACT
        inputs = [
            operand.values for operand in self.call.operands if is_inexact(operand.values) and operand.values.numel()
        ]
        slack = max(working_slack(inputs, expected.dtype), working_slack([], expected.dtype))
        if rule.data is not None:
            return Stated(rtol=slack, atol=slack * _largest(expected))
        terms = max((tensor.numel() for tensor in inputs), default=1)
        slack = 2 * slack + 2 * math.sqrt(terms) * min(FLOAT32_UNIT, slack)
        # Zeros, such as a residual, have no scale of their own.
        return Stated(rtol=0, atol=slack * (_largest(expected) or max(map(_largest, inputs), default=0)))


def _largest(tensor: Tensor) -> float:
    return float(preprocess(tensor).abs().nan_to_num(0, 0, 0).max())


def _constrains(rule: Output) -> bool:
    return any(value is not None for value in (rule.shape, rule.dtype, rule.max_rank, rule.index_of, rule.data))


def _first_fault(verdict: Verdict, pairs: dict[str, tuple[Tensor, Tensor]], with_map: bool) -> Fault | None:
    for label, (actual, _) in pairs.items():
        if miss := verdict.judged[label].comparison.miss:
            return fault_of(label, actual, miss, with_map=with_map)
    return None
