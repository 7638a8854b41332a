"""What a call asks of a run, checked and in one spelling. `tspec.option_list` makes it from what the user gave."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from tspec.plan.cases import Overrides

MOST_JOBS = 4096


class Shard(NamedTuple):
    number: int  # from 1
    of: int


@dataclass(frozen=True)
class Options:
    k: str = ""
    tag: tuple[str, ...] = ()
    dtype: tuple[str, ...] = ()
    shard: Shard | None = None
    replaced: Mapping[str, Any] = field(default_factory=dict)  # the fields of `overrides`
    rerun_options: tuple[str, ...] = ()  # the same, as words of a command
    jobs: int | None = None
    exit_first: bool = False
    scheduler: str | None = None
    verbose: bool = False
    reports: Mapping[str, Path] = field(default_factory=dict)  # by format
    diagnose: bool = True  # whether failures are shrunk and saved

    @property
    def overrides(self) -> "Overrides":
        from tspec.plan.cases import Overrides  # the planner is too slow an import for `--help`

        return Overrides(**self.replaced)
