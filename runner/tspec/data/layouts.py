"""The layouts. Each turns a shape into strides and a storage offset, in elements."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from tspec.plan.binding import Shape
from tspec.plan.fits import layout_fits
from tspec.spec.arguments import Layout, Order, Strides

_ROW_PADDING = 8
_OFFSET = 3  # odd, so that it also breaks any assumed alignment


def _dense(shape: Sequence[int], order: Sequence[int] | None = None, step: int = 1) -> Strides:
    strides = [0] * len(shape)
    for dim in reversed(order or range(len(shape))):
        strides[dim] = step
        step *= max(shape[dim], 1)
    return Strides(tuple(strides))


def _padded(shape: Shape) -> Strides:
    """Every inner dim is cut from a longer one, so that no two dims can be walked as one."""
    return _dense([shape[0], *(size + 1 for size in shape[1:-1]), shape[-1] + _ROW_PADDING])


LAYOUTS: dict[str, Callable[[Shape], Strides]] = {
    "contiguous": _dense,
    "transposed": lambda shape: _dense(shape, [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]),
    "strided": lambda shape: _dense(shape, step=2),
    "padded": _padded,
    "offset": lambda shape: Strides(_dense(shape).strides, _OFFSET),
    "channels_last": lambda shape: _dense(shape, [0, *range(2, len(shape)), 1]),
}


@lru_cache(maxsize=4096)
def geometry(layout: Layout, shape: Shape) -> Strides:
    """Contiguous where the layout does not fit the shape. An expanded tensor's strides come from `expanded`."""
    if not layout_fits(layout, shape):
        return _dense(shape)
    if isinstance(layout, Strides):
        return layout
    return _dense(shape, layout.dims) if isinstance(layout, Order) else LAYOUTS.get(layout, _dense)(shape)


def expanded(shape: Shape, dims: Sequence[int]) -> Strides:
    stored = _dense([1 if dim in dims else size for dim, size in enumerate(shape)])
    return Strides(tuple(0 if dim in dims else stride for dim, stride in enumerate(stored.strides)))
