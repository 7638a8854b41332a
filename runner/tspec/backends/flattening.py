"""A call's tensors, apart from its other arguments."""

from collections.abc import Sequence

import torch
from torch.utils._pytree import tree_leaves, tree_map

from tspec.backends.signatures import Arguments


def tensors_of(arguments: Arguments) -> list[torch.Tensor]:
    return list({id(x): x for x in tree_leaves(arguments) if isinstance(x, torch.Tensor)}.values())


def with_tensors(arguments: Arguments, tensors: Sequence[torch.Tensor]) -> Arguments:
    replacements = dict(zip(map(id, tensors_of(arguments)), tensors, strict=True))
    args, kwargs = tree_map(lambda x: replacements.get(id(x), x), arguments)
    return args, kwargs


def dense_copy(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().clone(memory_format=torch.contiguous_format)
