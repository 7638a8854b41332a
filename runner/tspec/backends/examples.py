"""Fits any call to a backend that takes a module and example tensors, as tracers and exporters do."""

from collections.abc import Callable

import torch

from tspec.backends.signatures import Arguments, Op, dense_copy, tensors_of
from tspec.torch_internals.pytrees import tree_map


def with_examples(backend: Callable[..., Op], op: Op, arguments: Arguments) -> Op:
    """The backend gets an op that takes tensors and nothing else."""

    class Bound(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.op = op

        def forward(self, *tensors: torch.Tensor) -> object:
            replacements = dict(zip(map(id, tensors_of(arguments)), tensors, strict=True))
            args, kwargs = tree_map(lambda x: replacements.get(id(x), x), arguments)
            return self.op(*args, **kwargs)

    run = backend(Bound(), tuple(map(dense_copy, tensors_of(arguments))))
    return lambda *args, **kwargs: run(*tensors_of((args, kwargs)))
