"""The examples' `make` and `check` functions. Each is given what its parameters name."""

import torch
from torch import Tensor


def segment_lengths(N: int, segments: int, generator: torch.Generator) -> Tensor:
    """Lengths that add up to N. Some may be 0."""
    owners = torch.randint(segments, (N,), generator=generator, device=generator.device)
    return owners.bincount(minlength=segments)


def rebuilds_matrix(result: tuple[Tensor, Tensor], matrix: Tensor) -> list[tuple[Tensor, Tensor]]:
    values, vectors = result
    assert (values.diff() >= 0).all(), "the eigenvalues are not in ascending order"
    return [(vectors @ values.diag() @ vectors.T, matrix)]
