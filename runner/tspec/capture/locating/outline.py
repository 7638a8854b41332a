"""What a worker tells of the parts of a failing op."""

from typing import Literal, NamedTuple

# How the op is taken apart: into ATen ops, into calls of torch's Python functions, or into calls of submodules.
Level = Literal["ops", "functions", "modules"]


class Entry(NamedTuple):
    op: str
    module: str = ""
    has_constants: bool = False  # whether it takes a parameter or a buffer
    is_random: bool = False
    parent: int | None = None  # of a submodule: the index of the one that called it


class Stopped(NamedTuple):
    """The op did not finish in eager on the CPU, so it has no parts."""

    reason: str


class Difference(NamedTuple):
    """Where the op's graph and the reference's part, as indices of their ops."""

    pairs: list[tuple[int, int]]  # ops in the same place that get the same inputs
    own: list[Entry]  # all that lies between what the graphs have in common at their start and at their end
    theirs: list[Entry]
