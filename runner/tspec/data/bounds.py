"""Folds a pattern's values into a tensor's `range`, keeping as much of the pattern as the range allows."""

import math
from collections.abc import Callable
from functools import lru_cache

import torch
from torch import Tensor

from tspec.data.draw import Draw, Infeasible
from tspec.data.ordinals import from_ordinals, to_ordinals
from tspec.data.patterns import PLAIN
from tspec.plan.binding import Bounds

_WIDEST_EVEN = 20  # a narrower range is covered evenly; a wider one also gets values of unit scale
_UNIT_REACH = 4


@lru_cache(maxsize=1024)
def representable(bounds: Bounds, dtype: torch.dtype) -> Bounds:
    """The ends moved inwards to values that the dtype holds, so that rounding cannot leave the range."""
    low, high = _float_ends(bounds, dtype) if dtype.is_floating_point else _integer_ends(bounds, dtype)
    if not bounds[0] <= low <= high <= bounds[1]:
        raise Infeasible(f"no {str(dtype).removeprefix('torch.')} lies in {list(bounds)}")
    return low, high


def _float_ends(bounds: Bounds, dtype: torch.dtype) -> Bounds:
    wanted = torch.tensor(bounds, dtype=torch.float64).clamp(torch.finfo(dtype).min, torch.finfo(dtype).max)
    rounded, inwards = wanted.to(dtype), torch.tensor([1, -1])
    outside = (wanted - rounded.double()) * inwards > 0
    low, high = from_ordinals(to_ordinals(rounded) + outside * inwards, dtype).double().tolist()
    return low, high


def _integer_ends(bounds: Bounds, dtype: torch.dtype) -> Bounds:
    least, most = (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, min(torch.iinfo(dtype).max, 2**63 - 1))
    low, high = (min(max(end, least), most) for end in bounds)
    return math.ceil(low), math.floor(high)


def fold(values: Tensor, pattern: str, bounds: Bounds, draw: Draw) -> Tensor:
    if pattern == "special":  # planned only where the range is the whole number line
        return values
    low, high = representable(bounds, draw.dtype)
    if pattern != "ties" and (low >= 0 or high <= 0):
        values = values.abs() if low >= 0 else -values.abs()
    # Towards an infinite end, new values stay at the scale of the other end.
    reach = (
        low if math.isfinite(bounds[0]) else max(low, 2 * min(high, 0) - _UNIT_REACH),
        high if math.isfinite(bounds[1]) else min(high, 2 * max(low, 0) + _UNIT_REACH),
    )
    inside = (values >= low) & (values <= high)
    return _FOLDS.get(pattern, _fold_outliers)(values, inside, reach, draw).clamp_(low, high)


def _even(reach: Bounds, draw: Draw, shape: tuple[int, ...] | None = None) -> Tensor:
    low, high = reach
    if not draw.dtype.is_floating_point:
        return draw.integers(int(low), int(high), shape)
    share = draw.uniform(shape)
    return low * (1 - share) + high * share


def _fold_outliers(values: Tensor, inside: Tensor, reach: Bounds, draw: Draw) -> Tensor:
    return torch.where(inside, values, _even(reach, draw))


def _fold_normal(values: Tensor, inside: Tensor, reach: Bounds, draw: Draw) -> Tensor:
    if reach[1] - reach[0] <= _WIDEST_EVEN or not values.is_floating_point():
        return _even(reach, draw)
    return _fold_outliers(values, inside & (draw.uniform() < 0.5), reach, draw)


def _fold_ties(values: Tensor, inside: Tensor, reach: Bounds, draw: Draw) -> Tensor:
    few = torch.cat([values.new_tensor(reach), _even(reach, draw, (2,))])
    return torch.where(inside & ((values == 0) | (draw.uniform() < 0.7)), values, few[draw.integers(0, 3)])


def _fold_shifted(values: Tensor, inside: Tensor, reach: Bounds, draw: Draw) -> Tensor:
    if inside.all():
        return values
    low, high = reach
    spread = (high - low) / 50 if values.is_floating_point() else (high - low + 49) // 50
    return _even((high - spread, high) if high >= -low else (low, low + spread), draw)


def _fold_tiny(values: Tensor, inside: Tensor, reach: Bounds, draw: Draw) -> Tensor:
    return torch.where(inside, values, -values)


def _fold_plain(values: Tensor, inside: Tensor, reach: Bounds, draw: Draw) -> Tensor:
    """Integers are only clamped, since a new draw could be a zero divisor."""
    return _fold_outliers(values, inside, reach, draw) if values.is_floating_point() else values


# Each gets the values, which of them lie in the range, and the interval to draw others from.
_FOLDS: dict[str, Callable[[Tensor, Tensor, Bounds, Draw], Tensor]] = {
    "normal": _fold_normal,
    "ties": _fold_ties,
    "shifted": _fold_shifted,
    "tiny": _fold_tiny,
    PLAIN: _fold_plain,
}
