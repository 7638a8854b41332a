"""Which layouts a tensor can take."""

from tspec.plan.binding import Shape
from tspec.spec.arguments import Layout, Order, Strides, Tensor

# How many trailing dims a domain ties together. Repeating values along one of them would break it.
_DIMS_BOUND_BY_DOMAIN = {"unique": 1 << 30, "probabilities": 1, "symmetric": 2, "positive_definite": 2}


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
