"""Two faults that are small in each element, and that the way in which many elements are rounded gives away."""

from typing import NamedTuple

import torch
from torch import Tensor

from tspec.verdict.rounding.reference_runs import ReferenceRuns

# A factor that was itself rounded can match truncation in nine elements of ten, but not in this many distinct ones.
_FEWEST_ROUNDED_UP = 96
MOST_UNTRUNCATED = 0.005  # of the elements; a float32 step inside moves a few across a value of the dtype

_FINE = 1 / 16  # of the slack: less than one rounding to a 16-bit type
_FINE_SAMPLES = 12


def truncated(exact: Tensor, dtype: torch.dtype) -> Tensor | None:
    """The exact values rounded toward zero, if enough of them differ from the nearest to tell the two apart."""
    if dtype.itemsize != 2 or exact.numel() < 2 * _FEWEST_ROUNDED_UP:
        return None
    nearest = exact.to(dtype)
    is_up = nearest.abs() > exact.abs()
    sizes = exact[is_up].abs()[: 100 * _FEWEST_ROUNDED_UP].cpu().unique()
    # Among values of one size, a rounded factor moves each by the same share of a step.
    if len(sizes) < _FEWEST_ROUNDED_UP or sizes[-len(sizes) // 8] < 2 * sizes[len(sizes) // 8]:
        return None
    if is_up.double().mean() < 10 * MOST_UNTRUNCATED:
        return None
    return torch.where(is_up, (nearest.view(torch.int16) - 1).view(dtype), nearest)


class NearJumps(NamedTuple):
    """A kernel that rounds on its way to an integer lands on the other side of many jumps, and of the nearest first.

    One that is off in at most `few` elements hardly rounds at all. It may then be off only where `is_near` is true.
    """

    few: int
    is_near: Tensor


def near_jumps(label: str, runs: ReferenceRuns, off: int = 1) -> NearJumps | None:
    """None as soon as it is clear that `off` elements are not few."""
    exact = runs.exact.values[label]
    few, is_near = exact.numel(), torch.zeros_like(exact, dtype=torch.bool)
    for sample in range(2 * _FINE_SAMPLES):
        moved = runs.rounded(sample // 2, _FINE, (-1) ** sample).get(label, exact) != exact
        few, is_near = min(few, (int(moved.sum()) - 16) // 4), is_near | moved
        if few < off:
            return None
    return NearJumps(few, is_near)
