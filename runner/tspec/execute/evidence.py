"""Keeps a case from passing on nothing: something was compared, and an op that returns zeros would have failed."""

import math
from collections import defaultdict

import torch
from torch import Tensor

from tspec.calls.call import written_label
from tspec.calls.context import CaseContext
from tspec.calls.errors import SpecError
from tspec.checks.aliasing import views_of
from tspec.checks.form import constrains
from tspec.results import OutputEvidence
from tspec.saving.spec_text import SHRUNK
from tspec.verdict.preprocess import preprocess, split
from tspec.verdict.structure import is_comparable

Labels = frozenset[str]


def insist_on_comparison(case: CaseContext) -> None:
    """Raises SpecError where nothing judged the result or an `out` tensor, and notes any other output left out."""
    if case.variant.check or case.call.has_planted_nan:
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

    def of(self, case: CaseContext) -> tuple[OutputEvidence, ...]:
        nonzero, refuted = self._against_zeros(case)
        resolutions = dict.fromkeys(nonzero, math.inf) | dict.fromkeys(refuted, 1.0)
        return tuple(
            OutputEvidence(label, judged.expected.numel(), (), resolutions.get(label))
            for label, judged in case.judged.items()
        )

    def _against_zeros(self, case: CaseContext) -> tuple[Labels, Labels]:
        """The outputs that are expected to be nonzero, and those for which zeros would fail. One proof is enough.

        A gradient counts as nonzero only under `auto`, which can tell one that is zero but for rounding.
        """
        if case.faults or SHRUNK in case.variant.tags:
            return frozenset(), frozenset()
        key = case.planned.variant, case.planned.dtype
        refuted = self._refuted[key]
        if refuted.issuperset(case.judged):
            return refuted, refuted
        unproven = {label: judged for label, judged in case.judged.items() if label not in refuted}
        nonzero = [label for label, judged in unproven.items() if _has_nonzero(judged.expected)]
        self._refuted[key] = refuted = refuted | {label for label in nonzero if unproven[label].refutes_zeros()}
        real = (label for label in nonzero if label not in refuted and _is_more_than_rounding(case, label))
        return refuted.union(real), refuted


def _has_nonzero(tensor: Tensor) -> bool:
    return any(preprocess(piece).any() for piece in split(tensor))


def _is_more_than_rounding(case: CaseContext, label: str) -> bool:
    """A gradient may be zero but for rounding, as that of a bias before a norm is. Two precisions then disagree."""
    if label not in case.call.gradients:
        return True
    if case.tolerance() or not case.expected or case.judged[label].expected.dtype.to_real() == torch.float64:
        return False
    runs = next(block.runs for block in case.expected.blocks() if label in block.outputs)
    exact = runs.exact.values[label]
    return runs.exact.is_wide and bool((runs.outputs[label] - exact).abs().max() < exact.abs().max() / 4)
