"""Holds each element to `rtol` and `atol`, and to `ulps`."""

from typing import NamedTuple

import numpy
import torch
from torch import Tensor

from tspec.results import Headroom
from tspec.spec.model import Stated
from tspec.verdict.comparison import Comparison, Miss
from tspec.verdict.distances import Chunk, Numbers, chunks

# For float32's own rounding, so that the tightest tolerance passes when it is written into a spec.
_MARGIN = 1 + 1e-6


class _Worst(NamedTuple):
    """The chunk that holds the element farthest beyond its allowance, or among equals the farthest off."""

    badness: tuple[float, float]
    start: int
    chunk: Chunk


def compare_elements(actual: Tensor, expected: Tensor, tolerance: Stated, *, headroom: bool) -> Comparison:
    ulps = used = tightest = 0.0
    start = off = 0
    worst: _Worst | None = None
    with numpy.errstate(all="ignore"):
        for chunk in chunks(actual, expected):
            if chunk.farthest:
                shares = _shares(chunk, tolerance)
                share = float(numpy.fmax.reduce(shares))
                used = max(used, share)
                if share > 1:
                    off += int(numpy.count_nonzero(shares > 1))
                    if worst is None or (share, chunk.farthest) > worst.badness:
                        worst = _Worst((share, chunk.farthest), start, chunk)
                if headroom:
                    ulps = max(ulps, float(chunk.ulps.max()))
                    tightest = max(tightest, float((chunk.distance / (chunk.sizes() + 1)).max()))
            start += len(chunk.distance)
        miss = worst and _miss(worst, off, actual, expected, tolerance)
    return Comparison(Headroom(ulps, used, tightest * _MARGIN), miss)


def _shares(chunk: Chunk, tolerance: Stated) -> Numbers:
    """Each element's distance over its allowance, or NaN where both are 0."""
    if tolerance.rtol is None:
        shares = chunk.ulps / float(tolerance.ulps or 0)
    else:
        allowed = chunk.sizes()
        allowed *= tolerance.rtol
        allowed += tolerance.atol or 0
        shares = numpy.divide(chunk.distance, allowed, out=allowed if allowed.dtype == chunk.distance.dtype else None)
        if tolerance.ulps is not None:
            shares = numpy.fmax(shares, chunk.ulps / float(tolerance.ulps))
    if not chunk.all_finite:
        shares[chunk.distance == numpy.inf] = numpy.inf
    return shares


def _miss(worst: _Worst, off: int, actual: Tensor, expected: Tensor, tolerance: Stated) -> Miss:
    def mask() -> Numbers:
        with numpy.errstate(all="ignore"):
            return numpy.concatenate([_shares(chunk, tolerance) > 1 for chunk in chunks(actual, expected)])

    chunk = worst.chunk
    at = int(numpy.where(_shares(chunk, tolerance) == worst.badness[0], chunk.distance, 0).argmax())
    got, wanted = chunk.got[at].item(), chunk.wanted[at].item()
    if not (actual.is_floating_point() or actual.is_complex()):
        got, wanted = map(bool if actual.dtype == torch.bool else int, (got, wanted))
    return Miss(off, worst.start + at, got, wanted, _allowance_at(chunk, at, tolerance), _describe(tolerance), mask)


def _allowance_at(chunk: Chunk, at: int, tolerance: Stated) -> str:
    parts = []
    if tolerance.rtol is not None:
        parts.append(f"{(tolerance.atol or 0) + tolerance.rtol * float(chunk.sizes()[at]):.2g}")
    if tolerance.ulps is not None:
        parts.append(f"{tolerance.ulps:g} ULPs (it is off by {chunk.ulps[at]:g})")
    return " and ".join(parts)


def _describe(tolerance: Stated) -> str:
    if tolerance.rtol == tolerance.atol == 0:
        return "tolerance: exact"
    names = [name for name in ("rtol", "atol", "ulps") if getattr(tolerance, name) is not None]
    return ", ".join(f"{name} {getattr(tolerance, name):g}" for name in names)
