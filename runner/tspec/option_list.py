"""The options of a run, declared once for the commands, pytest and `tspec.run`.

Every pytest session and `--help` import this module, so it imports only light ones.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tspec.engine.errors import CallError
from tspec.engine.options import MOST_JOBS, Options, Shard
from tspec.report.formats import FORMATS
from tspec.spec.dtypes import DTYPES, canonical_dtype
from tspec.spec.limits import MAX_CASES
from tspec.spec.wording import quote, suggest


class Option(NamedTuple):
    flags: str  # the last one gives the name: `-x --exit-first` is `exit_first` in Python
    metavar: str
    help: str
    fronts: tuple[str, ...]  # the commands that take it, and whether `python` and `pytest` do
    type: Any = str  # `list` is for names, which can be repeated or have commas between them
    read: Callable[[Any], object] = lambda value: value  # checks a value or one name; raises ValueError
    replaces: str = ""  # the field of `Overrides`, for an option that replaces a key of the specs

    @property
    def name(self) -> str:
        return self.flags.split()[-1].lstrip("-").replace("-", "_")


def _within(least: int, most: int) -> Callable[[int], int]:
    def read(number: int) -> int:
        if not least <= number <= most:
            raise ValueError(f"must be from {least} to {most:,}, not {number}")
        return number

    return read


def _dtype(text: str) -> str:
    if name := canonical_dtype(text):
        return name
    raise ValueError(f"{quote(text)} is not a dtype{suggest(text, DTYPES)}")


def _backend(text: str) -> str:
    file, _, function = text.rpartition(":")
    if not file.endswith(".py"):
        return text
    if not os.path.isfile(file):
        raise ValueError(f"names the file {quote(file)}, which does not exist")
    return f"{os.path.abspath(file)}:{function}"


def _shard(text: str) -> Shard:
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise ValueError(f"must be I/N with I from 1 to N, such as 2/4, not {quote(text)}")
    return Shard(int(found[1]), int(found[2]))


_RUNS = ("run", "locate", "python")
_PLANS = (*_RUNS, "list")
_ALL = (*_PLANS, "pytest")

OPTIONS = (
    Option("-k", "TEXT", "Select the cases with this text in their id.", _PLANS),
    Option("--tag", "TAG", "Select the specs with any of these tags.", _PLANS, list),
    Option("--dtype", "DTYPE", "Select the cases of these dtypes.", _PLANS, list, _dtype),
    Option("--shard", "I/N", "Select part I of N, counting from 1.", _PLANS, str, _shard),
    Option("--device", "DEVICE", "Replace the specs' devices.", _ALL, list, str.lower, "devices"),
    Option("--backend", "BACKEND", "Replace the specs' backends.", _ALL, list, _backend, "backends"),
    Option("--seed", "N", "Replace the specs' seed.", _ALL, int, _within(0, 2**63 - 1), "seed"),
    Option("--cases", "N", "Replace the specs' budget of cases.", _ALL, int, _within(1, MAX_CASES), "cases"),
    Option("-j --jobs", "N", "Use N workers. 0 runs in this process.", (*_RUNS, "pytest"), int, _within(0, MOST_JOBS)),
    Option("-x --exit-first", "", "Stop at the first failure, and diagnose it.", _RUNS, bool),
    Option("--scheduler", "ADDRESS", "Run on this Dask cluster.", ("run", "python")),
    Option("-v --verbose", "", "Show headroom, versions and every message.", ("run", "locate"), bool),
    *(
        Option(f"--{name}", "FILE", f"Write the {name} report.", fronts, Path, Path)
        for name in FORMATS
        for fronts in [(*_PLANS, "validate") if name == "json" else _RUNS]
    ),
)


def options_of(front: str) -> list[Option]:
    return [option for option in OPTIONS if front in option.fronts]


def read_options(given: Mapping[str, Any]) -> Options:
    """Takes values by the options' names. None stands for an option that was not given."""
    values = {option: _read(option, given[option.name]) for option in OPTIONS if given.get(option.name) is not None}
    replacing = {option: value for option, value in values.items() if option.replaces}
    words = [(each.flags, str(one)) for each, value in replacing.items() for one in _names(value)]
    plain = {option.name: value for option, value in values.items() if not option.replaces}
    reports = {name: plain.pop(name) for name in FORMATS if name in plain}
    replaced = {option.replaces: value for option, value in replacing.items()}
    options = Options(**plain, reports=reports, replaced=replaced, rerun_options=sum(words, ()))
    if options.jobs == 0 and options.scheduler:
        raise CallError("-j 0 runs the cases in this process, so it cannot go with --scheduler.")
    return options


def _read(option: Option, value: Any) -> Any:
    try:
        if option.type is not list:
            return option.read(value)
        return tuple(dict.fromkeys(option.read(name.strip()) for text in _names(value) for name in text.split(",")))
    except ValueError as error:
        raise CallError(f"{option.flags.split()[0]} {error}") from None


def _names(value: object) -> list[str]:
    return list(map(str, value)) if isinstance(value, Iterable) and not isinstance(value, str) else [str(value)]
