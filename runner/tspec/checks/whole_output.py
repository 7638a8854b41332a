"""Under `auto`, the errors of an output are together no more than rounding explains, though each alone may pass."""

from collections import deque
from collections.abc import Iterator

import numpy
import torch
from torch import Tensor

from tspec.calls.context import CaseContext
from tspec.calls.reference.expectation import Expectation
from tspec.calls.refusals import refusable_operands
from tspec.check_list import CheckInfo
from tspec.checks._under_auto import expected_values, failing_block, source_of, under_auto
from tspec.results import Fault
from tspec.saving.script import Script
from tspec.verdict.comparison import Comparison, Miss, fault_of
from tspec.verdict.rounding import telltales
from tspec.verdict.rounding.allowance import Pair
from tspec.verdict.rounding.auto import shares_at_row_scale
from tspec.verdict.rounding.blocks import Block, SummedRuns, in_whole
from tspec.verdict.rounding.precision import SINGLE, is_inexact, is_smooth
from tspec.verdict.rounding.reference_runs import ReferenceRuns
from tspec.verdict.rounding.whole_output import ErrorModel, is_near_own_result, standardised
from tspec.verdict.widening import widening_for

INFO = CheckInfo(order=75, kinds={"values": "wrong values"}, needs=("result", "form"))

__all__ = ["INFO", "run", "script", "standardised"]  # a saved script calls the last

_FLOAT32_ULPS = 4  # an output that is everywhere so near the reference's own cannot pass any limit


def run(case: CaseContext) -> Fault | None:
    if not case.expected or case.faults:
        return None
    differing = {
        label: (judged.actual, judged.expected)
        for label, judged in case.judged.items()
        if judged.comparison.headroom.ulps > (_FLOAT32_ULPS if judged.actual.dtype == torch.float32 else 0)
        if label in (case.pairs or ()) and not judged.actual.is_complex() and judged.actual.dtype != torch.float64
    }
    pairs = under_auto(case, differing) if differing and _is_worth_judging(case) else {}
    for block in _sampled(case.expected) if pairs else ():
        for label, pair in block.cut(pairs).items():
            if found := (_wrong_floats if is_smooth(pair.actual) else _wrong_integers)(label, pair, block.runs):
                return _fault(case, label, found[0], in_whole(found[1], block.outputs[label], pair, pairs[label]))
    return None


def _is_worth_judging(case: CaseContext) -> bool:
    """A wrong formula seldom depends on the layout, so a share of the cases that explore layouts is enough."""
    return case.planned.repeat or not (case.planned.layouts and refusable_operands(case.call))


def _sampled(expected: Expectation) -> list[Block]:
    """The first rows of a large case, its last rows and its sums are elements enough."""
    blocks = expected.blocks()
    return [next(blocks), *deque(blocks, maxlen=2)]


def _fault(case: CaseContext, label: str, used: float, miss: Miss) -> Fault:
    judged = case.judged[label]
    case.judged[label] = judged._replace(comparison=Comparison(judged.comparison.headroom._replace(used=used), miss))
    fault = fault_of(label, judged.actual, miss)
    message = f"{label}: no one element is beyond rounding, but {miss.rule} (tolerance: auto)"
    detail = "gradient" if label in case.call.gradients else ""
    return fault._replace(message=message, detail=detail, is_statistical=True, widening=miss.widening)


def _can_be_modelled(runs: ReferenceRuns) -> bool:
    return runs.exact.is_wide and runs.opaque_kind is None


def _wrong_floats(label: str, pair: Pair, runs: ReferenceRuns) -> tuple[float, Miss] | None:
    if runs.tf32 and runs.narrowest == torch.float32:  # TF32 truncates, and so has a bias of its own
        return None
    if is_near_own_result(pair, slack := runs.slack(pair.actual)):
        return None
    if isinstance(runs, SummedRuns) and shares_at_row_scale(label, pair, runs).max() <= 1:
        return None  # each of its runs goes through all the rows
    # In float32 a wrong formula is far beyond each element's allowance, unless it is a small update to a large value.
    if (slack <= SINGLE and pair.actual.itemsize > 2 and runs.is_mixed(label)) or not runs.exact.is_wide:
        return None
    model = ErrorModel(label, pair, runs)
    got = pair.actual.detach().to(model.exact.device)
    truncated = None if model.excused.any() else telltales.truncated(model.exact, got.dtype)
    if truncated is not None and (got != truncated).double().mean() <= telltales.MOST_UNTRUNCATED:
        return 2, _miss(got, model.exact, "each is rounded toward zero, and not to the nearest")
    if label in runs.kinked or model.is_plainly_rounding(got):
        return None
    errors = model.errors_of(got, model.excused)
    for limits in model.limits():
        used, complaint = max(((limit.share_used(errors), limit.complaint) for limit in limits), default=(0, ""))
        if used <= 1:
            return None
    return used, _miss(got, model.exact, f"{complaint}: {used:.1f} times the limit", errors.abs())


def _wrong_integers(label: str, pair: Pair, runs: ReferenceRuns) -> tuple[float, Miss] | None:
    if is_inexact(pair.actual) or runs.slack(pair.actual) <= SINGLE or pair.rule.atol or not _can_be_modelled(runs):
        return None
    exact = runs.exact.values[label]
    got = pair.actual.to(exact.device)
    is_off = (got != exact) & (got != pair.expected.to(exact.device))
    near = telltales.near_jumps(label, runs, int((got != exact).sum())) if is_off.any() else None
    if near is None or not (is_far := is_off & ~near.is_near).any():
        return None
    return 2, _miss(got, exact, "some are off far from a jump, while nearly all that are near one are right", is_far)


def _miss(got: Tensor, exact: Tensor, complaint: str, badness: Tensor | None = None) -> Miss:
    """The elements that are off are those that differ from the exact result, rounded."""
    got, exact = got.cpu(), exact.cpu()
    errors = (got.double() - exact.double()).abs().nan_to_num(0, 0, 0)
    is_off = (got != exact.to(got.dtype)) & (errors > 0)
    at = int((errors if badness is None else badness.double()).argmax())
    widening = widening_for(errors[is_off], exact[is_off]) if is_inexact(got) and is_off.any() else None
    one, other = (each.reshape(-1)[at].item() for each in (got, exact))
    return Miss(int(is_off.sum()), at, one, other, "", complaint, lambda: numpy.asarray(is_off), widening)


def script(script: Script) -> None:
    if (expected := script.case.expected) and script.fault.place:
        label, block = script.fault.place[0], failing_block(script, expected)
        values = expected_values(script, expected)[label]
        pair = block.cut(under_auto(script.case, {label: (values, values)}))[label]
        script.after_call(f"got = wide({source_of(script, expected, label, block.outputs[label])})")
        script.after_call(*(_float_lines if is_smooth(values) else _integer_lines)(script, label, pair, block.runs))


def _float_lines(script: Script, label: str, pair: Pair, runs: ReferenceRuns) -> Iterator[str]:
    model = ErrorModel(label, pair, runs)

    def stored(name: str, tensor: Tensor) -> str:
        return script.text.tensor(f"{label} {name}", tensor.cpu())

    if not model.excused.any() and (truncated := telltales.truncated(model.exact, pair.actual.dtype)) is not None:
        differs = f"(got != {stored('truncated', truncated)}).double().mean()"
        yield f"assert {differs} > {telltales.MOST_UNTRUNCATED}, 'the result is rounded toward zero'"
    if not _can_be_modelled(runs):
        return
    excused = f", {stored('excused', model.excused)}" if model.excused.any() else ""
    yield f"expected = {stored('exact', model.exact)}"
    yield f"errors = standardised(got, expected, {stored('usual error', model.scale.float())}{excused})"
    for complaint, most, weights in deque(model.limits(), maxlen=1)[0]:
        measured = "errors.square().mean().sqrt()"
        if weights is not None:
            measured = f"(errors * {stored('weights', weights.float())}).mean().abs()"
        yield f"assert {measured} <= {most:.6g}, {complaint!r}"


def _integer_lines(script: Script, label: str, pair: Pair, runs: ReferenceRuns) -> Iterator[str]:
    if near := telltales.near_jumps(label, runs):
        exact = runs.exact.values[label]
        may_be_off = near.is_near | (exact != pair.expected.to(exact.device))
        yield f"off = got != {script.text.tensor(label, exact.cpu())}"
        yield f"near_a_jump = {script.text.tensor(f'{label} near a jump', may_be_off.cpu())}"
        yield f"assert off.sum() > {near.few} or not (off & ~near_a_jump).any(), 'wrong values far from a jump'"
