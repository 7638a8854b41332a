"""Fits any call to a backend that takes a module and example tensors, as tracers and exporters do."""

from collections.abc import Callable

import torch

from tspec.backends.profiles import Profiles, dynamic_shapes
from tspec.backends.signatures import Arguments, Op, dense_copy, tensors_of, with_tensors


def with_examples(backend: Callable[..., Op], op: Op, arguments: Arguments, profiles: Profiles = ()) -> Op:
    """The backend gets an op that takes tensors and nothing else, and with profiles the `dynamic_shapes` too."""

    class Bound(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.op = op

        def forward(self, *tensors: torch.Tensor) -> object:
            args, kwargs = with_tensors(arguments, tensors)
            return self.op(*args, **kwargs)

    options = {"dynamic_shapes": dynamic_shapes(profiles)} if profiles else {}
    run = backend(Bound(), tuple(map(dense_copy, tensors_of(arguments))), **options)
    return lambda *args, **kwargs: run(*tensors_of((args, kwargs)))
