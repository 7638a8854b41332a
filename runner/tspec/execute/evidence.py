"""Keeps a case from passing on nothing: something was compared, and an op that returns zeros would have failed."""

from collections import defaultdict

from tspec.calls.call import written_label
from tspec.calls.context import CaseContext
from tspec.calls.errors import SpecError
from tspec.checks.aliasing import views_of
from tspec.checks.form import constrains
from tspec.saving.spec_text import SHRUNK
from tspec.verdict.preprocess import preprocess
from tspec.verdict.structure import is_comparable

Labels = frozenset[str]


def insist_on_comparison(case: CaseContext) -> None:
    """Raises SpecError where nothing judged the result or an `out` tensor, and notes any other output left out."""
    if case.variant.check:
        return
    if not (case.judged or any(map(constrains, case.rules.values()))):
        raise SpecError(
            "Nothing was tested: the result has no tensor-or-scalar-like to compare, and there is no `check`."
        )
    outcome = case.attempt.outcome
    for label in case.uncompared() if case.expected else ():
        output = outcome.outputs[label]
        path = next((each.path for each in case.call.written if written_label(each.path) == label), None)
        # An `out` tensor that the result is a view of has been compared.
        if path and output.numel() and not views_of(outcome, {path: output}):
            raise SpecError(
                f"Nothing tests what the op writes to {path}. Pass it to a reference that writes it too, by naming"
                " it in `takes`; or judge it in a `check`; or give it `role: scratch`."
            )
        reason = "the reference gives nothing for it" if is_comparable(output) else f"it is a {type(output).__name__}"
        case.notes.append(f"not compared: {label}, since {reason}")


class Evidence:
    def __init__(self) -> None:
        self._refuted: defaultdict[tuple[int, str], Labels] = defaultdict(frozenset)

    def of(self, case: CaseContext) -> tuple[Labels, Labels]:
        """The outputs that are expected to be nonzero, and those for which zeros would fail. One proof is enough.

        A gradient may be zero but for rounding, as a bias before a norm has it, so gradients need no proof.
        """
        if case.faults or SHRUNK in case.variant.tags:
            return frozenset(), frozenset()
        key = case.planned.variant, case.planned.dtype
        refuted = self._refuted[key]
        if refuted.issuperset(case.judged):
            return refuted, refuted
        unproven = [label for label in case.judged if label not in refuted and label not in case.call.gradients]
        nonzero = [label for label in unproven if preprocess(case.judged[label].expected).any()]
        self._refuted[key] = refuted = refuted | {label for label in nonzero if case.judged[label].refutes_zeros()}
        return refuted.union(nonzero), refuted
