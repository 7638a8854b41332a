"""The error allowed in each element of one output, which widens as runs of the reference show more."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from tspec.verdict.comparison import Miss
from tspec.verdict.preprocess import preprocess
from tspec.verdict.rounding.precision import MARGIN, is_inexact, slack_of, wide_dtype
from tspec.verdict.rounding.reference_runs import ReferenceRuns

_NEGLIGIBLE = 1e-100  # float64 has no wider range to be measured in, so its references underflow on the way


def _wide(tensor: Tensor) -> Tensor:
    return preprocess(tensor, wide_dtype(tensor.dtype))


def _same(first: Tensor, second: Tensor) -> Tensor:
    return (first == second) | (first.isnan() & second.isnan())


def _finite(sizes: Tensor) -> Tensor:
    return sizes.nan_to_num(0, 0, 0)


def _at_row_scale(sizes: Tensor) -> Tensor:
    """Each size, raised to the root mean square of its row and of the whole tensor."""
    if not sizes.dim():
        return sizes
    rows = torch.linalg.vector_norm(sizes, dim=-1, keepdim=True) / math.sqrt(sizes.shape[-1])
    whole = torch.linalg.vector_norm(rows) / math.sqrt(rows.numel())
    return torch.maximum(sizes, _finite(torch.maximum(rows, whole)))


def has_repeats(values: Tensor) -> Tensor:
    """For each row."""
    return (values.sort().values.diff() == 0).any(-1)


class Interval(NamedTuple):
    """All that passes, for those who cannot run this model."""

    centre: Tensor
    radius: Tensor
    distinct: bool  # whether a row may hold no value twice


class Allowance:
    def __init__(self, label: str, actual: Tensor, reference: Tensor | None, runs: ReferenceRuns) -> None:
        """`reference` is an independent reference's own result, in the output's dtype."""
        exact = runs.exact.values[label]
        self.dtype, self.mixed = actual.dtype, is_inexact(actual) and runs.is_mixed(label)
        self.got, self.exact = _wide(actual), _wide(exact)
        self._shown = (self.got, self.exact) if is_inexact(actual) else (actual, exact)  # float64 rounds an int64
        self.deviation = torch.zeros(actual.shape, dtype=torch.float64)
        self.unsettled = torch.zeros(actual.shape, dtype=torch.bool)  # the elements that are not judged
        self.size: Tensor | None = None
        self.slopes: tuple[Tensor, Tensor] | None = None
        self.error = (self.got - self.exact).abs().nan_to_num_(math.inf, math.inf)
        if is_inexact(actual):
            slack = runs.slack(actual)
            if runs.exact.origins[label].rounded or not runs.exact.origins[label].from_inputs:
                slack = max(slack, slack_of(actual.dtype))
            self.base = self._final_rounding(slack)
            self._settle_non_finite()
            if reference is not None:
                self._credit_reference(_wide(reference), slack)
        else:
            self.base = torch.zeros_like(self.deviation)
            self.error = self.error.clamp(min=1).masked_fill_(actual.cpu() == exact.cpu(), 0)
            if reference is not None:
                self.error.masked_fill_(actual.cpu() == reference.cpu(), 0)

    def _final_rounding(self, slack: float) -> Tensor:
        limits, size = torch.finfo(self.dtype), _finite(self.exact.abs())
        # Results below the normal range may be flushed to zero, but float8 has too few values to lose those.
        floor = max(limits.tiny, _NEGLIGIBLE) if limits.bits > 8 else limits.tiny * limits.eps / 2
        half_ulp = size * (limits.eps / 2) if limits.bits > 8 else (size.log2().floor().exp2() * (limits.eps / 2))
        self.size = _at_row_scale(size) if self.mixed else size
        return self.size * slack + half_ulp + floor

    def _settle_non_finite(self) -> None:
        if self.error.max() < math.inf:
            return
        self.error.masked_fill_(_same(self.got, self.exact), 0)
        # An overflow is as far from the exact result as the edge of the dtype's range is, or at no distance beyond it.
        top = torch.finfo(self.dtype).max
        if self.dtype.is_complex:
            parts = torch.view_as_real(self.exact).abs().amax(-1)
            self.error = torch.where(self.got.isfinite() | parts.isnan(), self.error, (top - parts).clamp(min=0))
            # Which parts of a complex infinity are NaN depends on the order of the arithmetic.
            self.error.masked_fill_(~self.got.isfinite() & ~self.exact.isfinite(), 0)
        else:
            has_infinity = torch.tensor(math.inf).to(self.dtype).float().isinf()
            overflowed = self.got.isinf() if has_infinity else self.got.isnan()
            toward = self.exact * self.got.sign() if has_infinity else self.exact.abs()
            self.error = torch.where(overflowed & self.exact.isfinite(), (top - toward).clamp(min=0), self.error)

    def _credit_reference(self, reference: Tensor, slack: float) -> None:
        """Agreeing with the reference, or being nearer to the exact result than it is, is never a fault."""
        own_error = _finite((reference - self.exact).abs())
        self.base = self.base + (_at_row_scale(own_error) if self.mixed else own_error)
        agrees = _same(self.got, reference)
        if not (reference - self.exact).isfinite().all():
            lost = ~reference.isfinite() & self.exact.isfinite() & (self.exact.abs() <= torch.finfo(self.dtype).max)
            self.excuse(lost)
            agrees |= (self.got - reference).abs() <= slack * _finite(reference.abs())
        self.error.masked_fill_(agrees, 0)

    def allow_for_saved_result(self, result: Tensor, upstream: Tensor, slack: float) -> None:
        """An elementwise gradient may be computed from the rounded result, as `1 - tanh(x) ** 2` is."""
        if not self.mixed and result.shape == self.got.shape:
            self.base = self.base + slack * _finite(_wide(result).abs().clamp(max=1) * _wide(upstream).abs())

    def widen(self, noisy: Tensor) -> None:
        noisy = _wide(noisy)
        deviation = (noisy - self.exact).abs()
        if not deviation.max() < math.inf:
            self.excuse(~deviation.isfinite() & ~_same(noisy, self.exact))
        self.deviation = torch.maximum(self.deviation, _finite(deviation))

    def excuse(self, elements: Tensor) -> None:
        """Leaves these elements unjudged, since the reference says nothing about them."""
        self.unsettled |= elements.cpu()
        self.error = self.error.masked_fill(self.unsettled, 0)

    def forbid_repeats(self) -> None:
        """For indices that are picked without replacement. However scores tie, none comes twice in a row."""
        repeated = has_repeats(self.got) & ~has_repeats(self.exact)
        self.error = self.error.masked_fill(repeated.unsqueeze(-1) & (self.error > 0), math.inf)

    def admit_slope(self, one_sided: Tensor) -> None:
        """At a kink, any gradient between the one-sided ones is right."""
        if self.got.is_complex():
            return self.widen(one_sided)
        low, high = self.slopes or (self.exact, self.exact)
        self.slopes = low, high = torch.fmin(low, _wide(one_sided)), torch.fmax(high, _wide(one_sided))
        outside = torch.maximum(low - self.got, self.got - high).clamp(min=0)
        rounding = _finite(self.got.abs()) * 2 * slack_of(self.dtype)
        self.error = torch.where((outside - rounding <= 0) & (high - low > rounding), 0, self.error)

    @property
    def allowed(self) -> Tensor:
        if not self.deviation.any():
            return self.base
        deviation = _at_row_scale(self.deviation) if self.mixed else self.deviation
        if self.size is not None:
            # Where rounding moves a value by its own size, errors are no longer bell-shaped, and samples miss the tail.
            deviation = deviation * (1 + 2 * (deviation / self.size).nan_to_num_(0).clamp_(max=1))
        else:
            # A count that moves by 1 is at a jump. An index that moves farther has rivals that no sample picked.
            deviation = deviation**3
        return self.base + MARGIN * deviation

    def interval(self, *, distinct: bool) -> Interval:
        centre, radius = self.exact, self.allowed
        if self.slopes:
            low, high = self.slopes
            is_kinked = (high - low).isfinite()
            centre, radius = torch.where(is_kinked, (low + high) / 2, centre), radius + _finite(high - low) / 2
        return Interval(centre, radius.masked_fill(self.unsettled, math.inf), distinct)

    def shares(self) -> Tensor:
        return (self.error / self.allowed).nan_to_num_(0, math.inf)

    def refutes_zeros(self) -> bool:
        return bool((~(self.exact.abs() <= self.allowed)).any())

    def miss(self) -> Miss | None:
        shares = self.shares()
        wrong = shares > 1
        if not wrong.any():
            return None
        worst = int(torch.where(shares == shares.max(), self.error, -1).argmax())
        got, exact, allowed = (tensor.reshape(-1)[worst].item() for tensor in (*self._shown, self.allowed))
        return Miss(int(wrong.sum()), worst, got, exact, f"{allowed:.2g}", "tolerance: auto", wrong.numpy)
