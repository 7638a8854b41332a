"""Draws the sizes at which kernels go wrong: ends, 0 and 1, tile edges and primes."""

from bisect import bisect_left
from collections.abc import Sequence
from random import Random
from typing import Literal

from tspec.spec.model import DimRun

# `roomy` is small, but with no dim that a layout cannot show in. `wide` spans several tiles, and
# `tiled` is a whole number of them.
Aim = Literal["low", "high", "one", "roomy", "wide", "tiled", "any"]
Size = int | tuple[int, ...]

_SMALL = (1, 1, 2, 2, 3, 4, 5, 6, 7, 8)
_PRIMES = (11, 13, 17, 29, 37, 61, 97, 131, 251, 521, 1021, 2053, 4099)


def nearest(sizes: Sequence[int], wanted: float) -> int:
    """The first of the sorted sizes that is not below the wanted one, or else the last."""
    return sizes[min(bisect_left(sizes, wanted), len(sizes) - 1)]


def draw_size(sizes: Sequence[int], aim: Aim, rng: Random) -> int:
    low, high = sizes[0], sizes[-1]
    if aim == "low" or low == high:
        return low
    if aim == "high":
        return high
    if aim == "one":
        return nearest(sizes, 1)
    if aim == "roomy":
        return nearest(sizes, max(low, 2) + rng.randrange(max(1, min(high - max(low, 2) + 1, 38))))
    if aim == "wide":
        return nearest(sizes, max(2, low + (high - low) * rng.uniform(0.3, 1)))
    if aim == "tiled":
        return nearest(sizes, max(2, (1 << high.bit_length()) >> rng.randint(1, 3)))
    wanted = _edge(low, high, rng)
    return nearest(sizes, wanted) if low <= wanted <= high else sizes[rng.randrange(len(sizes))]


def _edge(low: int, high: int, rng: Random) -> int:
    roll = rng.random()
    if roll < 0.04:
        return low
    if roll < 0.10:
        return high
    if roll < 0.28:
        return rng.choice(_SMALL)
    if roll < 0.62:
        return (1 << rng.randint(max(low - 1, 2).bit_length() - 1, max(high, 2).bit_length() - 1 + (low > 1))) + (
            rng.choice((-1, 0, 0, 1))
        )
    if roll < 0.70:
        return rng.choice((8, 16, 32, 64)) * rng.choice((3, 5, 6, 12))
    if roll < 0.80:
        return rng.choice(_PRIMES)
    return rng.randint(low, high)


def draw_run(run: DimRun, aim: Aim, rng: Random, rank: int | None = None) -> tuple[int, ...]:
    ranks, sizes = (part if isinstance(part, range) else sorted(part) for part in (run.rank, run.size))
    if rank is None:
        if aim in ("low", "high"):
            rank = draw_size(ranks, aim, rng)
        else:
            rank = rng.choice(ranks) if aim == "any" else nearest(ranks, rng.randint(2, max(ranks[-1], 2)))
    shape = [draw_size(sizes, "any" if aim == "one" else aim, rng) for _ in range(rank)]
    if aim == "one" and shape:
        shape[rng.randrange(rank)] = nearest(sizes, 1)
    return tuple(shape)
