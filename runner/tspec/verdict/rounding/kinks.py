"""What a gradient may be at a kink, such as a tie in a maximum or the corner of a ReLU: any subgradient.

The subgradients are the convex hull of the one-sided gradients, which are found by nudging the inputs. A point of that
hull lies between them along every direction. Two families of directions are tested:

- Each element alone. So a ReLU's slope at 0 lies between 0 and 1.
- All the equal elements together. Moving them alike keeps their tie, so the one-sided gradients agree in their sum over
  those elements, however they share it out. The op must have that sum too.

A few nudges make only a few of many tied elements win. So in a group whose sum is fixed, each element may move as far
as any of the group was seen to.
"""

from collections.abc import Iterator, Mapping
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor

from tspec.verdict.measures import sums_over_ties
from tspec.verdict.rounding.allowance import MARGIN, Allowance
from tspec.verdict.rounding.precision import finite
from tspec.verdict.rounding.reference_runs import ReferenceRuns, Tensors
from tspec.verdict.rounding.step import even_values

_SCATTERED_DIRECTIONS = 6
_AGREEMENT = 1e-6  # Two sums agree if they differ by this share of what moved inside them, or less.


class Ties(NamedTuple):
    """Groups of equal input elements, and what the gradients must sum to over each. Its tensors are on the CPU."""

    labels: list[str]  # of the gradients, in the order in which they are flattened
    groups: Tensor
    signs: Tensor
    expected: Tensor
    allowed: Tensor  # It is infinite for a group without a kink, and for one whose sum is not fixed.

    def errors_of(self, gradients: Tensors) -> Tensor:
        sums = sums_over_ties([gradients[label] for label in self.labels], self.groups, self.signs)
        return (sums - self.expected).abs()

    def with_noisy(self, noisy: Tensors) -> "Ties":
        if not noisy.keys() >= set(self.labels):
            return self
        return self._replace(allowed=torch.maximum(self.allowed, 2 * MARGIN * self.errors_of(noisy)))


def allow_for_kinks(gradients: Mapping[str, Allowance], runs: ReferenceRuns) -> list[Ties]:
    """Widens each allowance to the one-sided gradients, and gives the sums that the gradients must still have."""
    gradients = {label: each for label, each in gradients.items() if runs.gradients[label] in runs.inputs}
    shifts = _one_sided_shifts(gradients, runs)
    if not shifts:
        return []
    real = {label: each for label, each in gradients.items() if not each.exact.is_complex()}
    for label in gradients.keys() - real.keys():
        for shift in shifts:
            gradients[label].add_noisy(gradients[label].exact + shift[label])
    if not real:
        return []

    def flat(tensors: Tensors) -> Tensor:
        return torch.cat([tensors[label].detach().cpu().double().flatten() for label in real])

    moves = torch.stack([flat(shift) for shift in shifts])
    below, above = (-moves).amax(0).clamp(min=0), moves.amax(0).clamp(min=0)
    reach, base = torch.maximum(below, above), flat({label: each.base for label, each in real.items()})
    is_kinked, found = reach > flat({label: _least_kink(each) for label, each in real.items()}), []
    for groups, signs in _groupings(flat({label: runs.inputs[runs.gradients[label]] for label in real})):
        moved = torch.stack([torch.bincount(groups, move * signs).abs() for move in moves]).amax(0)
        has_kink = torch.bincount(groups, is_kinked.double()) > 0
        is_fixed = has_kink & (moved <= _AGREEMENT * torch.bincount(groups, reach))
        if is_fixed.any():
            widest = torch.zeros_like(moved).scatter_reduce_(0, groups, reach, "amax").mul_(is_fixed)[groups]
            below, above = torch.maximum(below, widest), torch.maximum(above, widest)
            expected = sums_over_ties([each.exact for each in real.values()], groups, signs)
            # Each part of a sum is rounded at its own size, which may be that of the whole.
            rounding = torch.finfo(next(iter(real.values())).dtype).eps * reach
            allowed = torch.bincount(groups, base + rounding).masked_fill_(~is_fixed, torch.inf)
            found.append(Ties(list(real), groups, signs, expected, allowed))
    sizes = [each.exact.numel() for each in real.values()]
    for allowance, low, high in zip(real.values(), below.split(sizes), above.split(sizes), strict=True):
        allowance.add_slopes(*(side.view(allowance.exact.shape).to(allowance.exact.device) for side in (low, high)))
    return found


def _one_sided_shifts(gradients: Mapping[str, Allowance], runs: ReferenceRuns) -> list[dict[str, Tensor]]:
    """How each nudge moves the gradients. There are none if the first nudges find the reference to be smooth."""
    shifts: list[dict[str, Tensor]] = []
    least = {label: _least_kink(each) for label, each in gradients.items()}
    for direction in _directions(runs.inputs):
        for sign in (1, -1):
            nudged = runs.nudged({path: sign * values for path, values in direction.items()})
            if nudged.keys() >= gradients.keys():
                shifts.append({label: finite(nudged[label] - each.exact) for label, each in gradients.items()})
        if not any((shift[label].abs() > least[label]).any() for shift in shifts for label in gradients):
            return []
    return shifts


def _directions(inputs: Tensors) -> Iterator[dict[str, Tensor]]:
    rng = Random(0)
    for _ in range(_SCATTERED_DIRECTIONS):
        yield {path: even_values(torch.empty(()).expand(values.shape), rng) for path, values in inputs.items()}
    # Along this one the last of tied elements wins, and against it the first, as they do in most kernels.
    yield {
        path: torch.linspace(1 + number, 2 + number, values.numel(), dtype=torch.float64).view(values.shape)
        for number, (path, values) in enumerate(inputs.items())
    }


def _least_kink(allowance: Allowance) -> Tensor:
    """A smooth gradient moves with a nudge too, but by far less than rounding moves it."""
    return torch.maximum(allowance.base, allowance.radius / 1000)


def _groupings(values: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Each element's group and sign: for ties of equal values, and for those of equal sizes, as in `abs().max()`."""
    yield values.unique(return_inverse=True)[1], torch.ones_like(values)
    yield values.abs().unique(return_inverse=True)[1], torch.ones_like(values).copysign_(values + 0)
