"""Decides what each case of a budget is for: the likeliest places of a bug first, then a random mix."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from random import Random
from typing import Any, NamedTuple

from tspec.plan.shapes import ShapeGoal
from tspec.plan.sizes import Aim
from tspec.plan.tensor_options import EVERY, RANDOM

Preference = Mapping[str, Any]  # a layout or pattern for a tensor's path, or for EVERY; the others stay plain
Options = Mapping[str, Collection[Any]]

_ANY = ShapeGoal("any")
_LAYOUT_AIMS: tuple[Aim, ...] = ("roomy", "wide", "tiled")


class Goal(NamedTuple):
    """What one case is to try."""

    shape: ShapeGoal
    layouts: Preference
    patterns: Preference


def _preferences(options: Options, plain: str, rng: Random) -> tuple[list[Preference], list[Preference]]:
    """Each option for all tensors at once, and each for one tensor alone."""
    pairs = [(path, option) for path, possible in options.items() for option in possible if option != plain]
    together: list[Preference] = [{EVERY: option} for option in dict.fromkeys(option for _, option in pairs)]
    alone: list[Preference] = [{path: option} for path, option in pairs] if len(options) > 1 else []
    rng.shuffle(alone)
    return together, alone


def eager_goals(edges: list[ShapeGoal], layouts: Options, patterns: Options, rng: Random) -> Iterator[Goal]:
    every_layout, one_layout = _preferences(layouts, "contiguous", rng)
    every_pattern, one_pattern = _preferences(patterns, "normal", rng)
    yield Goal(ShapeGoal("high"), {}, {})
    yield Goal(ShapeGoal("low"), {}, {})
    for pattern, layout in itertools.zip_longest(every_pattern, every_layout):
        if pattern:
            yield Goal(ShapeGoal("wide"), {}, pattern)
        if layout:
            yield Goal(ShapeGoal("roomy"), layout, {})

    def mixed_patterns() -> Preference:
        roll = rng.random()
        if roll < 0.4 and every_pattern:
            return rng.choice(every_pattern)
        if roll < 0.7 and one_pattern:
            return one_pattern.pop()
        return {EVERY: RANDOM} if roll < 0.8 else {}

    # Some faults of a pattern need few elements, as a wholly masked row does, and some need the most.
    aimed = [Goal(edge, {}, {}) for edge in edges]
    aimed += [Goal(ShapeGoal(aim), {}, pattern) for aim in ("roomy", "high") for pattern in every_pattern]
    # A kernel's fast path, which is where it forgets about strides, may need a long row or whole tiles.
    for layout in itertools.cycle(one_layout + every_layout or [None]):
        if aimed:
            yield aimed.pop(0)
        if layout:
            aim = rng.choice(_LAYOUT_AIMS)
            yield Goal(ShapeGoal(aim), layout, mixed_patterns() if rng.random() < 0.4 else {})
        yield Goal(_ANY, {EVERY: RANDOM} if rng.random() < 0.25 else {}, mixed_patterns())


def export_goals(edges: list[ShapeGoal], layouts: Options, rng: Random) -> Iterator[Goal]:
    """The shapes and layouts to export for. There are few, since each costs a second or more."""
    every_layout, _ = _preferences(layouts, "contiguous", rng)
    yield Goal(ShapeGoal("high"), {}, {})
    yield Goal(ShapeGoal("low"), {}, {})
    rng.shuffle(edges)
    while True:
        yield Goal(ShapeGoal("roomy"), {EVERY: RANDOM} if every_layout else {}, {})
        yield Goal(edges.pop() if edges else _ANY, {}, {})
        yield Goal(_ANY, rng.choice([{}, *every_layout]), {})


def export_patterns(patterns: Options, rng: Random) -> Iterator[Preference]:
    """The patterns to run through an export."""
    every_pattern, one_pattern = _preferences(patterns, "normal", rng)
    while True:
        yield {}
        yield from every_pattern
        yield one_pattern.pop() if one_pattern else {EVERY: RANDOM}
