"""Makes one random tensor: a pattern, folded into its range, cut to its window, and kept to its domains."""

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
    dtype = draw.dtype
    if dtype.is_complex:
        part = replace(draw, dtype=dtype.to_real())
        parts = [_real_values(part, pattern, bounds, window, coarse) for _ in range(2)]
        values = torch.complex(*parts).to(dtype)
    else:
        values = _real_values(draw, pattern, bounds, window, coarse).to(dtype)
    return keep_to(domains, values, bounds) if domains and values.numel() else values


def _real_values(draw: Draw, pattern: str, bounds: Bounds | None, window: Sequence[slice], coarse: bool) -> Tensor:
    values = draw_pattern(pattern, draw)
    if bounds and values.numel():
        values = fold(values, pattern, bounds, draw)
    if window:
        values = values[tuple(window)].contiguous()
    if coarse and values.is_floating_point() and values.numel():
        fraction, exponent = values.frexp()
        values = torch.ldexp((fraction * 2**_COARSE_BITS).round() / 2**_COARSE_BITS, exponent)
        values = values.clamp(*representable(bounds, draw.dtype)) if bounds else values
    return values
