"""Judges what the op returned against all that the spec expects of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce

from tspec.execute.aliasing import views_of
from tspec.execute.call import Call, Outcome, written_label
from tspec.execute.checks import run_check, takes_expected
from tspec.execute.errors import Skip, SpecError
from tspec.execute.expectation import Expectation
from tspec.execute.forms import PLAIN_OBJECTS, Pairs, is_repeated, paired_outputs
from tspec.execute.output_rules import constrains, with_ties_settled
from tspec.execute.pairs import data_pair, in_one_dtype, rounding_of
from tspec.execute.subject import Subject
from tspec.results import Fault, Headroom
from tspec.spec.model import Output, Stated
from tspec.verdict.comparison import fault_of
from tspec.verdict.rounding.auto import Judged, judge_auto, judge_stated
from tspec.verdict.structure import is_comparable

_SELF_HINT = (
    "\nThe reference is the op itself, in float64. If a default of the op depends on the dtype, such as an eps,"
    " state it in the spec."
)
_NO_WIDER_TYPE = "only layouts and guards were checked where the op is its own reference and has no wider type"
_CHECK_DECIDES = "values were judged by the check alone; list `outputs` to compare some with the reference too"
_NO_GRADIENTS = "no gradients were compared in cases without a floating input or parameter"


@dataclass
class Verdict:
    fault: Fault | None = None
    judged: dict[str, Judged] = field(default_factory=dict)
    pairs: Pairs = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    unseen: tuple[str, ...] = ()  # the outputs whose values were compared with nothing

    @property
    def headroom(self) -> Headroom | None:
        each = [judged.comparison.headroom for judged in self.judged.values()]
        return reduce(Headroom.merged, each) if each else None


class Judge:
    def __init__(self, subject: Subject, call: Call, expected: Expectation | None) -> None:
        self.subject, self.call, self.variant, self.expected = subject, call, call.variant, expected
        self._wanted = expected.outcome if expected else None

    def tolerance(self, rule: Output | None) -> Stated | None:
        return ((rule and rule.tolerance) or self.variant.tolerance).of(self.call.case.dtype)

    def rules(self, outcome: Outcome) -> dict[str, Output]:
        """The reference's order counts, since the op may give the keys of a mapping in any."""
        return self.call.rules((self._wanted or outcome).result)

    def left_to_check(self) -> tuple[str, ...]:
        """A check is for what the reference cannot settle, so one that has taken over the result decides on it."""
        check, expected = self.variant.check, self.expected
        if check and expected and not self.variant.outputs:
            return expected.outcome.returned if takes_expected(check) or not expected.reference.stated.target else ()
        return ()

    def verdict(self, outcome: Outcome, *, with_map: bool = False) -> Verdict:
        rules, expected = self.rules(outcome), self.expected
        pairs = paired_outputs(self.call, outcome, self._wanted, rules, self.subject.device)
        if isinstance(pairs, Fault):
            return Verdict(pairs)
        verdict = Verdict()
        if left := self.left_to_check():
            pairs = {label: pair for label, pair in pairs.items() if label not in left}
            verdict.notes += (_CHECK_DECIDES,)
        if expected and pairs:
            self._against_reference(expected, pairs, rules, verdict, with_map)
        if not verdict.fault and (rules or self.variant.check):
            verdict.fault = self._against_spec(outcome, rules, verdict) or _first_fault(verdict, with_map)
        if not (verdict.fault or verdict.judged or self.variant.check or any(map(constrains, rules.values()))):
            raise SpecError(
                "Nothing was tested: the result has no tensor-or-scalar-like to compare, and there is no `check`."
            )
        if len(pairs) < len(outcome.outputs):
            verdict.unseen = tuple(self._unseen(outcome, pairs, rules))
            if expected and not self.variant.check:
                self._insist_on_written(outcome, verdict)
                verdict.notes += tuple(_uncompared(label, outcome.outputs[label]) for label in verdict.unseen)
        if self.variant.grad and not self.call.gradients and all(op.values.numel() for op in self.call.operands):
            verdict.notes += (_NO_GRADIENTS,)
        return verdict

    def _against_reference(
        self, expected: Expectation, pairs: Pairs, rules: Mapping[str, Output], verdict: Verdict, with_map: bool
    ) -> None:
        is_own = self.subject.is_own_reference
        wider = expected.from_float64 if is_own else None
        if is_own and not wider:
            verdict.notes += (_NO_WIDER_TYPE,)
        under_auto = {}
        for label, (actual, wanted) in pairs.items():
            rule, wanted = rules.get(label), wider[label].to(actual.dtype) if wider else wanted
            verdict.pairs[label] = actual, wanted
            if rule and rule.any_tie:
                actual = with_ties_settled(actual, wanted, rule, self.call)
            if stated := self.tolerance(rule):
                verdict.judged[label] = judge_stated(actual, wanted, stated)
            else:
                under_auto[label] = actual, wanted
        if under_auto:
            gradients = self.call.gradients
            verdict.judged |= judge_auto(under_auto, expected.yardstick, independent=not is_own, gradients=gradients)
        fault = _first_fault(verdict, with_map)
        verdict.fault = fault._replace(message=fault.message + _SELF_HINT) if fault and wider else fault

    def _against_spec(self, outcome: Outcome, rules: Mapping[str, Output], verdict: Verdict) -> Fault | None:
        """Adds the pairs of the expected `data`, and then those of the `check`."""
        call, check = self.call, self.variant.check
        found = {
            f"{label} (expected data)": (data_pair(call, label, outcome.outputs[label], rule), rule)
            for label, rule in rules.items()
            if rule.data is not None
        }
        if check:
            checked = run_check(check, call, outcome, self._wanted)
            if isinstance(checked, Fault):
                return checked
            if checked == {} and not (found or verdict.judged):
                raise Skip("outside_domain", f"The check {check.attribute} returned no pairs.")
            found |= {label: (in_one_dtype(label, *pair), Output()) for label, pair in (checked or {}).items()}
        for label, (pair, rule) in found.items():
            if isinstance(pair, Fault):
                return pair
            of_check = rule.data is None
            stated = self.tolerance(rule) or rounding_of(call, pair[1].dtype, of_check=of_check).tolerance(pair[1])
            verdict.pairs[label], verdict.judged[label] = pair, judge_stated(*pair, stated)
        return None

    def _insist_on_written(self, outcome: Outcome, verdict: Verdict) -> None:
        """An `out` tensor is there to be compared. One that the result is a view of has been."""
        tensors = {each.path: outcome.outputs[written_label(each.path)] for each in self.call.written}
        shown = {path for _, path in views_of(outcome, tensors)}
        for path, tensor in tensors.items():
            if written_label(path) in verdict.unseen and path not in shown and tensor.numel() and not verdict.fault:
                raise SpecError(
                    f"Nothing tests what the op writes to {path}. Pass it to a reference that writes it too, by naming"
                    " it in `takes`; or judge it in a `check`; or give it `role: scratch`."
                )

    def _unseen(self, outcome: Outcome, pairs: Pairs, rules: Mapping[str, Output]) -> Iterator[str]:
        for label, output in outcome.outputs.items():
            is_settled = label in pairs or isinstance(output, PLAIN_OBJECTS) or is_repeated(label, outcome, self.call)
            if not is_settled and not (label in rules and rules[label].ignore):
                yield label


def _uncompared(label: str, output: object) -> str:
    reason = "the reference gives nothing for it" if is_comparable(output) else f"it is a {type(output).__name__}"
    return f"not compared: {label}, since {reason}"


def _first_fault(verdict: Verdict, with_map: bool) -> Fault | None:
    for label, (actual, _) in verdict.pairs.items():
        if miss := verdict.judged[label].comparison.miss:
            return fault_of(label, actual, miss, with_map=with_map)
    return None
