"""Compares values under a tolerance in numbers."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy
import torch
from torch import Tensor

from tspec.results import Headroom
from tspec.spec.model import Stated
from tspec.verdict.comparison import Comparison, Miss
from tspec.verdict.distances import Chunk, Numbers, split

IDENTICAL = Comparison(Headroom(0.0, 0.0, 0.0))


class Sums(NamedTuple):
    elements: int = 0
    distance: float = 0.0
    squared_distance: float = 0.0
    squared_size: float = 0.0

    def plus(self, chunk: Chunk) -> "Sums":
        distance, size = chunk.distance.astype(numpy.float64), chunk.size.astype(numpy.float64)
        more = (len(distance), float(distance.sum()), float(distance @ distance), float(size @ size))
        return Sums(*(total + added for total, added in zip(self, more, strict=True)))  # type: ignore[arg-type]


def _snr_db(sums: Sums) -> float:
    if not sums.squared_distance:
        return math.inf
    ratio = sums.squared_size / sums.squared_distance
    return 10 * math.log10(ratio) if ratio > 0 else -math.inf


class Metric(NamedTuple):
    """A measure of the whole tensor, and the share of a limit that a measurement uses."""

    measure: Callable[[Sums], float]
    share: Callable[[float, float], float] = lambda value, limit: value / limit if limit else math.inf if value else 0.0


METRICS = {
    "l1": Metric(lambda sums: sums.distance),
    "mse": Metric(lambda sums: sums.squared_distance / max(sums.elements, 1)),
    "snr_db": Metric(_snr_db, lambda value, limit: 10 ** min((limit - value) / 20, 300) if value < math.inf else 0.0),
}


def measure(actual: Tensor, expected: Tensor) -> dict[str, float]:
    """Every whole-tensor metric, by name."""
    sums = Sums()
    with numpy.errstate(all="ignore"):
        for pieces in zip(split(actual), split(expected), strict=True) if actual.numel() else ():
            sums = sums.plus(Chunk(*pieces))
    return {name: metric.measure(sums) for name, metric in METRICS.items()}


def compare(actual: Tensor, expected: Tensor, tolerance: Stated, *, headroom: bool = True) -> Comparison:
    """The two have one shape and dtype. Without `headroom`, only its share of the allowance is measured."""
    if not actual.numel():
        return IDENTICAL
    by_element = tolerance.rtol is not None or tolerance.ulps is not None
    ulps = used = tightest = worst_share = 0.0
    start = off = 0
    worst: tuple[int, Chunk, int] | None = None
    with numpy.errstate(all="ignore"):
        for pieces in zip(split(actual), split(expected), strict=True):
            chunk = Chunk(*pieces)
            if chunk.farthest:
                shares = _shares(chunk, tolerance)
                share = float(numpy.fmax.reduce(shares))
                used = max(used, share if by_element else 0)
                if share > (1 if by_element else 0):
                    off += int(numpy.count_nonzero(shares > (1 if by_element else 0)))
                if share > worst_share and (share > 1 or not by_element):
                    worst_share, worst = share, (start, chunk, int((shares == share).argmax()))
                if headroom:
                    ulps = max(ulps, float(chunk.ulps.max()))
                    tightest = max(tightest, float((chunk.distance / (chunk.size + 1)).max()))
            start += len(chunk.distance)
    broken = [_describe(tolerance)] if used > 1 else []
    if tolerance.l1 is not None or tolerance.mse is not None or tolerance.snr_db is not None:
        for name, value in measure(actual, expected).items():
            if (limit := getattr(tolerance, name)) is not None:
                used = max(used, share := METRICS[name].share(value, limit))
                broken += [f"{name} is {value:.4g}, and its limit {limit:g}"] if share > 1 else []
        if broken and worst is None:
            differing = compare(actual, expected, Stated(), headroom=False).miss
            assert differing
            return Comparison(_headroom(ulps, used, tightest), differing._replace(rule="; ".join(broken)))
    if worst is None or not (broken or tolerance == Stated()):
        return Comparison(_headroom(ulps, used, tightest))
    start, chunk, at = worst
    got, wanted = chunk.got[at].item(), chunk.wanted[at].item()
    if actual.dtype == torch.bool or not (actual.is_floating_point() or actual.is_complex()):
        got, wanted = (bool(got), bool(wanted)) if actual.dtype == torch.bool else (int(got), int(wanted))
    allowed = _allowance_at(chunk, at, tolerance)
    miss = Miss(off, start + at, got, wanted, allowed, "; ".join(broken), lambda: _mask(actual, expected, tolerance))
    return Comparison(_headroom(ulps, used, tightest), miss)


def _headroom(ulps: float, used: float, tightest: float) -> Headroom:
    # The margin is for float32's own rounding, so that the number passes when it is written into a spec.
    return Headroom(ulps, used, tightest * (1 + 1e-6))


def _shares(chunk: Chunk, tolerance: Stated) -> Numbers:
    """Each element's distance over its allowance, or NaN where both are 0. With no allowance, the distance."""
    shares = None
    if tolerance.rtol is not None:
        shares = chunk.size * tolerance.rtol
        shares += tolerance.atol or 0
        numpy.divide(chunk.distance, shares, out=shares)
        if not chunk.all_finite:
            shares[chunk.distance == numpy.inf] = numpy.inf
    if tolerance.ulps is not None:
        in_ulps = chunk.ulps / float(tolerance.ulps)
        shares = in_ulps if shares is None else numpy.fmax(shares, in_ulps)
    return chunk.distance if shares is None else shares


def _mask(actual: Tensor, expected: Tensor, tolerance: Stated) -> Numbers:
    limit = 0 if tolerance.rtol is None and tolerance.ulps is None else 1
    with numpy.errstate(all="ignore"):
        pieces = zip(split(actual), split(expected), strict=True)
        return numpy.concatenate([_shares(Chunk(*pair), tolerance) > limit for pair in pieces])


def _allowance_at(chunk: Chunk, at: int, tolerance: Stated) -> str:
    parts = []
    if tolerance.rtol is not None:
        parts.append(f"{(tolerance.atol or 0) + tolerance.rtol * float(chunk.size[at]):.2g}")
    if tolerance.ulps is not None:
        with numpy.errstate(all="ignore"):
            parts.append(f"{tolerance.ulps:g} ULPs (it is off by {chunk.ulps[at]:g})")
    return " and ".join(parts)


def _describe(tolerance: Stated) -> str:
    if tolerance.rtol == tolerance.atol == 0:
        return "tolerance: exact"
    names = [name for name in ("rtol", "atol", "ulps") if getattr(tolerance, name) is not None]
    return ", ".join(f"{name} {getattr(tolerance, name):g}" for name in names)
