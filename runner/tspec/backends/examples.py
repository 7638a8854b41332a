"""A user's backend that takes example inputs, as tracers and exporters do."""

from collections.abc import Callable

import torch

from tspec.backends.flattening import dense_copy, tensors_of, with_tensors
from tspec.backends.signatures import Arguments, Op


def with_examples(backend: Callable[..., Op], op: Op, arguments: Arguments) -> Op:
    """The backend gets an op that takes tensors and nothing else."""

    class Bound(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.op = op

        def forward(self, *tensors: torch.Tensor) -> object:
            args, kwargs = with_tensors(arguments, tensors)
            return self.op(*args, **kwargs)

    run = backend(Bound(), tuple(map(dense_copy, tensors_of(arguments))))
    return lambda *args, **kwargs: run(*tensors_of((args, kwargs)))
