"""Which layouts and value patterns a tensor can take."""

import math
from functools import lru_cache

from tspec.plan.binding import Bounds, Shape
from tspec.spec.arguments import PATTERNS, Layout, Order, Strides, Tensor
from tspec.spec.dtypes import DTYPES

_PATTERNS_OF_FAMILY = {
    "float": PATTERNS,
    "complex": PATTERNS,
    "int": ("normal", "negative", "ties", "large", "shifted"),
    "bool": ("normal", "ties"),
}

_PATTERNS_AGAINST_DOMAIN = {
    "positive": {"negative", "special"},
    "sorted": {"special"},
    "unique": {"ties", "special"},
    "probabilities": {"negative", "large", "tiny", "shifted", "special"},
    "positive_definite": {"negative", "large", "tiny", "shifted", "special"},
}

# How many trailing dims a domain ties together. Repeating values along one of them would break it.
_DIMS_BOUND_BY_DOMAIN = {"unique": 1 << 30, "probabilities": 1, "symmetric": 2, "positive_definite": 2}


@lru_cache(maxsize=1024)
def fitting_patterns(dtype: str, bounds: Bounds | None, domains: tuple[str, ...]) -> tuple[str, ...]:
    low, high = bounds or (-math.inf, math.inf)
    family = DTYPES[dtype].family
    unfit = {pattern for domain in domains for pattern in _PATTERNS_AGAINST_DOMAIN.get(domain, ())}
    if low >= 0 or (family == "int" and low > -1) or dtype.startswith("uint") or dtype.endswith("fnu"):
        unfit.add("negative")
    if max(abs(low), abs(high)) < 100:
        unfit.add("large")
    if low >= 1e-4 or high <= -1e-4:
        unfit.add("tiny")
    if (low, high) != (-math.inf, math.inf):
        unfit.add("special")
    return tuple(pattern for pattern in _PATTERNS_OF_FAMILY[family] if pattern not in unfit)


def expandable_dims(shape: Shape, domains: tuple[str, ...]) -> list[int]:
    bound = max((_DIMS_BOUND_BY_DOMAIN.get(domain, 0) for domain in domains), default=0)
    return [dim for dim in range(len(shape) - bound) if shape[dim] > 1]


def layout_fits(layout: Layout, shape: Shape) -> bool:
    match layout:
        case Order(dims) | Strides(dims):
            return len(dims) == len(shape)
        case "transposed" | "padded":
            return len(shape) >= 2
        case "strided" | "expanded":
            return len(shape) >= 1
        case "channels_last":
            return len(shape) in (4, 5)
    return True


def can_take(layout: Layout, tensor: Tensor, shape: Shape | None) -> bool:
    """Whether the layout is worth planning. A shape that is not known yet is checked again when the data is made."""
    if layout == "expanded":
        free = tensor.is_random and tensor.role == "in"
        return free and (shape is None or bool(expandable_dims(shape, tensor.domains)))
    return shape is None or layout_fits(layout, shape)
