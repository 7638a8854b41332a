"""The ragged argument of `_embedding_bag`."""

import torch


def offsets(Bags: int, K: int, generator: torch.Generator) -> torch.Tensor:
    """Where each bag starts among K indices. The first starts at 0, and any may be empty."""
    starts = torch.randint(K + 1, (Bags,), generator=generator, device=generator.device).sort().values
    starts[0] = 0
    return starts
