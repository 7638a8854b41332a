"""Judges outputs under `auto`, with no more work than it takes to be sure."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from tspec.spec.model import EXACT, Stated
from tspec.verdict.comparison import Comparison, Judged
from tspec.verdict.rounding.allowance import Allowance, Interval, has_repeats
from tspec.verdict.rounding.kinks import broad_directions, excuse_kinks, look_at_slopes
from tspec.verdict.rounding.precision import is_inexact, is_smooth
from tspec.verdict.rounding.reference_runs import ReferenceRuns
from tspec.verdict.stated import judge_stated

# An output that uses less than this share of a narrower allowance needs no wider one worked out.
_COMFORTABLE = 0.7
_FEWEST_SAMPLES = 3
_SAMPLES_TO_REFINE = 6
_MOST_SAMPLES = 32
_NO_OVERFLOW = 1e100
_SAMPLES_TO_SEE_A_JUMP = 12


def judge_auto(
    pairs: Mapping[str, tuple[Tensor, Tensor]], runs: ReferenceRuns, *, independent: bool, gradients: Mapping[str, str]
) -> dict[str, Judged]:
    """`pairs` are the actual and expected outputs by label, and `gradients` the input path of each such label."""
    judged = {label: judge_stated(*pair, _few_roundings(pair[0], runs)) for label, pair in pairs.items()}
    unsure = {label: pair for label, pair in pairs.items() if judged[label].comparison.headroom.used > _COMFORTABLE}
    doubtful = _first_allowances(unsure, runs, independent, gradients)
    if doubtful:
        _sample_noise(doubtful, runs)
        for label, allowance in doubtful.items():
            if _is_choice(allowance) and has_repeats(allowance.got).any() and _never_repeats(label, runs):
                allowance.forbid_repeats()
        wrong = {label: allowance for label, allowance in doubtful.items() if allowance.shares().max() > 1}
        if wrong and runs.is_lost_to_rounding():
            for allowance in wrong.values():
                allowance.excuse(allowance.shares() > 1)
        elif wrong and wrong.keys() <= gradients.keys():
            excuse_kinks(wrong, gradients, runs)
    for label, allowance in doubtful.items():
        used, near = float(allowance.shares().max()), judged[label].comparison.headroom
        if used < near.used or near.used > 1:
            judged[label] = Judged(
                *pairs[label], Comparison(near._replace(used=used), allowance.miss()), allowance.refutes_zeros
            )
    return judged


def allowances_of(
    expected: Mapping[str, Tensor], runs: ReferenceRuns, *, independent: bool, gradients: Mapping[str, str]
) -> dict[str, Interval]:
    """The exact value of each output and the error allowed around it, whatever the op gave: for a saved script."""
    pairs = {label: (values, values) for label, values in expected.items()}
    allowances = _first_allowances(pairs, runs, independent, gradients)
    for sample in range(_SAMPLES_TO_SEE_A_JUMP):
        _widen(allowances, runs, sample)
    for directions in broad_directions(runs.inputs) if gradients else ():
        look_at_slopes({label: allowances[label] for label in gradients if label in allowances}, runs, directions)
    return {
        label: allowance.interval(distinct=_is_choice(allowance) and _never_repeats(label, runs))
        for label, allowance in allowances.items()
    }


def _is_choice(allowance: Allowance) -> bool:
    """Whether it may be rows of indices, of which rounding leaves some open."""
    is_index = allowance.dtype in (torch.int32, torch.int64) and allowance.got.dim() > 0
    return is_index and allowance.got.shape[-1] > 1 and bool(allowance.deviation.any())


def _never_repeats(label: str, runs: ReferenceRuns) -> bool:
    """The indices of a sort or a top-k differ even where all inputs are equal. Those of each row's argmax do not."""
    results = (runs.exact.values, runs.on_equal_inputs(), *map(runs.noisy, range(_FEWEST_SAMPLES)))
    return all(label in outputs and not has_repeats(outputs[label]).any() for outputs in results)


def _few_roundings(output: Tensor, runs: ReferenceRuns) -> Stated:
    if not is_smooth(output):
        return EXACT
    return Stated(rtol=runs.slack(output), atol=torch.finfo(output.dtype).tiny)


def _first_allowances(
    pairs: Mapping[str, tuple[Tensor, Tensor]], runs: ReferenceRuns, independent: bool, gradients: Mapping[str, str]
) -> dict[str, Allowance]:
    """What one exact run allows, before any noise."""
    allowances = {
        label: Allowance(label, actual, expected if independent else None, runs)
        for label, (actual, expected) in pairs.items()
    }
    for label in allowances.keys() & gradients.keys():
        for output, upstream in runs.upstream.items():
            slack = runs.slack(upstream)
            allowances[label].allow_for_saved_result(runs.outputs[output], upstream, slack)
    if not all(allowance.exact.isfinite().all() for allowance in allowances.values()) and runs.has_finite_inputs:
        # A textbook reference such as `log(1 + exp(x))` leaves even float64's range where a good kernel does not.
        for label, values in runs.saturated().items():
            if (allowance := allowances.get(label)) and is_inexact(values):
                changed = ~torch.isclose(values.cpu().to(allowance.exact.dtype), allowance.exact, atol=1e-200)
                allowance.excuse(changed & (values.cpu().abs() < _NO_OVERFLOW))
                if label in gradients:  # autograd makes NaN of 0 * inf, as in the branch of a `where` not taken
                    allowance.excuse(allowance.exact.isnan())
    return allowances


def _sample_noise(allowances: Mapping[str, Allowance], runs: ReferenceRuns) -> None:
    """Samples only widen an allowance, so a pass is final at once, and a failure when more would hardly help."""
    counts, elements = [], sum(allowance.got.numel() for allowance in allowances.values())
    for sample in range(_MOST_SAMPLES):
        shares = [allowance.shares() for allowance in allowances.values()]
        worst = max(float(share.max()) for share in shares)
        if worst <= (_COMFORTABLE if sample < _SAMPLES_TO_REFINE else 1):
            return
        counts.append(sum(int((share > 1).sum()) for share in shares))
        if _is_hopeless(worst, counts, elements, runs.saw_jump):
            return
        _widen(allowances, runs, sample)


def _is_hopeless(worst: float, counts: list[int], elements: int, saw_jump: bool) -> bool:
    """`counts` has how many elements were off before each sample, and `worst` is the largest share now."""
    samples, off = len(counts) - 1, counts[-1]
    if saw_jump:
        return samples >= _SAMPLES_TO_SEE_A_JUMP and off > 0.8 * counts[-_SAMPLES_TO_SEE_A_JUMP]
    if samples < _FEWEST_SAMPLES or not off or (off < 4 and worst < 10 and samples < _SAMPLES_TO_SEE_A_JUMP):
        return False
    # A right element is this far out only if every sample was that much too small, each by a chance of about
    # 1 / (4 * worst). Among many elements, it takes more samples to rule out that a few were so unlucky.
    return samples * math.log10(4 * worst) > 7 + math.log10(elements / off)


def _widen(allowances: Mapping[str, Allowance], runs: ReferenceRuns, sample: int) -> None:
    for label, noisy in runs.noisy(sample).items():
        if label in allowances:
            allowances[label].widen(noisy)
