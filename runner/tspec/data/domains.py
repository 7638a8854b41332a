"""The domains. Each takes a tensor in its final dtype, with the range that it must stay in."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from tspec.data.bounds import representable
from tspec.data.draw import Infeasible
from tspec.data.ordinals import from_ordinals, to_ordinals
from tspec.plan.binding import Bounds


def _wide(values: Tensor) -> Tensor:
    """In a type that every op supports, and that loses nothing."""
    if values.is_complex():
        return values.to(torch.complex64) if values.itemsize < 8 else values
    if values.is_floating_point():
        return values.float() if values.itemsize < 4 else values
    return values.long()


def _nonzero(values: Tensor, bounds: Bounds) -> Tensor:
    low, high = representable(bounds, values.dtype.to_real())
    substitute = min(high, 1) if high > 0 else max(low, -1)
    if substitute == 0:
        raise Infeasible(f"only zero lies in {list(bounds)}")
    wide = _wide(values)
    return wide.masked_fill(wide == 0, substitute)


def _positive(values: Tensor, bounds: Bounds) -> Tensor:
    if bounds[1] <= 0:
        raise Infeasible(f"nothing positive lies in {list(bounds)}")
    high = representable(bounds, values.dtype.to_real())[1]
    return _nonzero(_wide(values).abs().clamp(max=high).to(values.dtype), bounds)


def _unique(values: Tensor, bounds: Bounds) -> Tensor:
    """Distinct throughout or, where the range is too small for that, within each row."""
    if values.is_complex():
        return torch.complex(_wide(_unique(values.real.contiguous(), bounds)), _wide(values.imag))
    ends = torch.tensor(
        representable(bounds, values.dtype), dtype=torch.float64 if values.is_floating_point() else None
    )
    low, high = to_ordinals(ends.to(values.dtype)).tolist()
    width = values.numel() if values.numel() <= high - low + 1 else values.shape[-1]
    if width > high - low + 1:
        raise Infeasible(f"there are not {width} distinct values to choose from")
    ordinals, order = to_ordinals(values).reshape(-1, width).sort(stable=True)
    steps = torch.arange(width, device=values.device)
    # Less its place in the order, a strictly rising row is one that never falls.
    spread = (ordinals.clamp(min=low + steps) - steps).cummax(1).values.clamp(max=high - width + 1) + steps
    return from_ordinals(torch.empty_like(spread).scatter_(1, order, spread), values.dtype).view(values.shape)


def _sorted(values: Tensor, bounds: Bounds) -> Tensor:
    if values.is_complex():
        raise Infeasible("complex numbers have no order")
    return _wide(values).sort().values


def _probabilities(values: Tensor, bounds: Bounds) -> Tensor:
    weights = _wide(values).abs()
    if not weights.is_floating_point():
        raise Infeasible("probabilities need a floating dtype")
    weights = weights + (weights.sum(-1, keepdim=True) == 0)
    return weights / weights.sum(-1, keepdim=True)


def _square(values: Tensor) -> Tensor:
    if values.dim() < 2 or values.shape[-1] != values.shape[-2]:
        raise Infeasible(f"a tensor of shape {list(values.shape)} is not square")
    return _wide(values)


def _symmetric(values: Tensor, bounds: Bounds) -> Tensor:
    matrix = _square(values)
    upper = torch.ones(matrix.shape[-2:], dtype=torch.bool, device=matrix.device).triu()
    return torch.where(upper, matrix, matrix.mT)


def _positive_definite(values: Tensor, bounds: Bounds) -> Tensor:
    matrix = _square(values)
    size = matrix.shape[-1]
    if not (matrix.is_floating_point() or matrix.is_complex()):
        matrix = _symmetric(matrix.sign(), bounds)
        return matrix + (size + 1) * torch.eye(size, dtype=matrix.dtype, device=matrix.device)
    gram = matrix @ matrix.mH / size
    gram = (gram + gram.mH) / 2 + torch.eye(size, device=matrix.device)
    return gram * min(1, 0.99 * min(bounds[1], -bounds[0] or math.inf, key=abs) / gram.abs().max().item())


# In the order of application, which is the one in which none undoes another.
DOMAINS: dict[str, Callable[[Tensor, Bounds], Tensor]] = {
    "nonzero": _nonzero,
    "positive": _positive,
    "unique": _unique,
    "probabilities": _probabilities,
    "sorted": _sorted,
    "symmetric": _symmetric,
    "positive_definite": _positive_definite,
}


def keep_to(domains: tuple[str, ...], values: Tensor, bounds: Bounds | None) -> Tensor:
    limits = bounds or (-math.inf, math.inf)
    if "unique" in domains and ("positive" in domains or ("nonzero" in domains and limits[1] > 0)):
        # Spreading repeats apart must not land on zero, so it happens on one side of it.
        least = torch.finfo(values.dtype).tiny if values.is_floating_point() or values.is_complex() else 1
        domains, limits = (*domains, "positive"), (max(limits[0], least), limits[1])
    for name, apply in DOMAINS.items():
        if name in domains:
            values = apply(values, limits).to(values.dtype)
    wide = _wide(values)
    if bounds and not wide.is_complex() and ((wide < bounds[0]) | (wide > bounds[1])).any():
        raise Infeasible(f"the domain {' and '.join(domains)} does not keep to the range {list(bounds)}")
    return values
