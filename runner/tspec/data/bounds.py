"""Folds a pattern's values into a tensor's `range`, keeping as much of the pattern as the range allows."""

import math
from functools import lru_cache

import torch
from torch import Tensor

from tspec.data.draw import Draw, Infeasible
from tspec.data.ordinals import from_ordinals, to_ordinals
from tspec.data.patterns import PLAIN
from tspec.plan.binding import Bounds

_WIDEST_EVEN = 20  # a narrower range is covered evenly; a wider one also gets values of unit scale
_FARTHEST = 1e4  # how far values go towards an infinite end


@lru_cache(maxsize=1024)
def representable(bounds: Bounds, dtype: torch.dtype) -> Bounds:
    """The ends moved inwards to values that the dtype holds, so that rounding cannot leave the range."""
    if dtype.is_floating_point:
        top = torch.finfo(dtype).max
        wanted = torch.tensor(bounds, dtype=torch.float64).clamp(-top, top)
        rounded = wanted.to(dtype)
        outside = torch.stack([rounded.double()[0] < wanted[0], rounded.double()[1] > wanted[1]])
        low, high = from_ordinals(to_ordinals(rounded) + outside * torch.tensor([1, -1]), dtype).double().tolist()
    else:
        least, most = (
            (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, min(torch.iinfo(dtype).max, 2**63 - 1))
        )
        low, high = math.ceil(min(max(bounds[0], least), most + 1)), math.floor(max(min(bounds[1], most), least - 1))
    if low > high or low > bounds[1] or high < bounds[0]:
        raise Infeasible(f"no {str(dtype).removeprefix('torch.')} lies in {list(bounds)}")
    return low, high


def fold(values: Tensor, pattern: str, bounds: Bounds, draw: Draw) -> Tensor:
    low, high = representable(bounds, draw.dtype)
    reach = (
        low if math.isfinite(bounds[0]) else max(low, min(high, 0) - _FARTHEST),
        high if math.isfinite(bounds[1]) else min(high, max(low, 0) + _FARTHEST),
    )
    if pattern == "special":
        return values
    if pattern == "negative":
        high = min(high, -torch.finfo(draw.dtype).tiny if values.is_floating_point() else -1)
        reach = (min(reach[0], high), high)
    elif pattern != "ties" and (low >= 0 or high <= 0):
        values = values.abs() if low >= 0 else -values.abs()
    inside = (values >= low) & (values <= high)
    if pattern == "ties":
        few = torch.cat([values.new_tensor(reach), _even(*reach, draw, (2,))])
        replacement = few[draw.integers(0, 3)]
        inside &= (values == 0) | (draw.uniform() < 0.7)
    elif pattern == "shifted" and not inside.all():
        far = max(reach, key=abs)
        near = far - math.copysign((reach[1] - reach[0]) / 50, far)
        replacement = _even(min(near, far), max(near, far), draw)
        inside = torch.zeros_like(inside)
    elif pattern == "tiny":
        replacement = -values
    else:
        replacement = _even(*reach, draw)
        if pattern in ("normal", PLAIN):
            inside &= draw.uniform() < (0.5 if high - low > _WIDEST_EVEN and values.is_floating_point() else 0)
    return torch.where(inside, values, replacement).clamp_(low, high)


def _even(low: float, high: float, draw: Draw, shape: tuple[int, ...] | None = None) -> Tensor:
    if not draw.dtype.is_floating_point:
        return draw.integers(int(low), int(high), shape)
    share = draw.uniform(shape)
    return low * (1 - share) + high * share
