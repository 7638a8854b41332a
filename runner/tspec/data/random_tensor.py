"""Makes one random tensor: a pattern, folded into its range, cut to its window, and kept to its domains."""

import math
import sys
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from tspec.data.bounds import fold, representable
from tspec.data.domains import keep_to
from tspec.data.draw import Draw
from tspec.data.patterns import draw_pattern
from tspec.plan.binding import Bounds

_COARSE_BITS = 4


def random_tensor(
    draw: Draw,
    pattern: str,
    bounds: Bounds | None = None,
    domains: tuple[str, ...] = (),
    window: Sequence[slice] = (),
    coarse: bool = False,
) -> Tensor:
    """Each part of a complex value keeps to the range."""
    if not math.prod(draw.shape):
        return torch.empty(draw.shape, dtype=draw.dtype)
    low, high = bounds or (-math.inf, math.inf)
    low = max(low, 0) if "positive" in domains else low
    high = min(high, -sys.float_info.min) if pattern == "negative" else high
    bounds = bounds and (low, high)
    if draw.dtype.is_complex:
        part = replace(draw, dtype=draw.dtype.to_real())
        values = torch.complex(*(_real_values(part, pattern, bounds, window, coarse) for _ in range(2)))
    else:
        values = _real_values(draw, pattern, bounds, window, coarse)
    values = values if values.dtype == draw.dtype else values.to(draw.dtype)
    return keep_to(domains, values, (low, high)) if domains else values


def _real_values(draw: Draw, pattern: str, bounds: Bounds | None, window: Sequence[slice], coarse: bool) -> Tensor:
    values = draw_pattern(pattern, draw)
    if bounds:
        values = fold(values, pattern, bounds, draw)
    if window:
        values = values[tuple(window)].contiguous()
    if coarse and values.is_floating_point():
        fraction, exponent = values.frexp()
        values = torch.ldexp((fraction * 2**_COARSE_BITS).round() / 2**_COARSE_BITS, exponent)
        if bounds and pattern != "special":
            values.clamp_(*representable(bounds, draw.dtype))
    return values
