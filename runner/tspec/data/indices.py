"""`index_of` tensors that are not drawn evenly."""

import torch
from torch import Tensor

from tspec.data.bounds import representable
from tspec.plan.binding import Shape


def places_of_largest(indexed: Tensor, dim: int, shape: Shape, dtype: torch.dtype) -> Tensor:
    """The targets of a trained model. Its loss is small, so an error shows that random targets would drown."""
    representable((indexed.shape[dim] - 1,) * 2, dtype)
    has_argmax = indexed.is_floating_point() and indexed.itemsize > 1
    return (indexed if has_argmax else indexed.real.float()).argmax(dim).reshape(shape).to(dtype)


def counted_from_the_end(indices: Tensor, size: int, domains: tuple[str, ...]) -> Tensor:
    """The same places. Every other index stays as it is, unless that would leave them unsorted."""
    wide = indices.long().reshape(-1).clone()
    chosen = wide[:: 1 if "sorted" in domains else 2]
    chosen -= size * ((chosen >= 0) & (chosen - size >= torch.iinfo(indices.dtype).min))
    return wide.view(indices.shape).to(indices.dtype)
