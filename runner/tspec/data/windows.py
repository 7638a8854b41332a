"""Cuts a shrunk case's tensors out of those of the case that it was shrunk from, so that they keep their values."""

import math

from tspec.plan.binding import Binding, Shape
from tspec.spec.arguments import Tensor


def window_of(binding: Binding, path: str, tensor: Tensor, shape: Shape) -> tuple[Shape, list[slice]]:
    """The shape to draw, and the part of it to keep; no slices keep it all."""
    case = binding.case
    if not case.window or not math.prod(shape):
        return shape, []
    source = Binding(binding.variant, case._replace(dims=case.window.dims), binding.arguments).shape(path, tensor) or ()
    if len(source) != len(shape) or any(most < size for most, size in zip(source, shape, strict=True)):
        return shape, []
    starts: list[int] = []
    for entry in tensor.shape or ():
        places = range(len(binding.sizes((entry,), path)))
        starts += [case.window.starts.get(f"{entry}.{at}", case.window.starts.get(str(entry), 0)) for at in places]
    # Broadcasting may have dropped leading dims.
    cuts = zip(starts[len(starts) - len(shape) :], shape, source, strict=True)
    return source, [slice(first := min(start, most - size), first + size) for start, size, most in cuts]
