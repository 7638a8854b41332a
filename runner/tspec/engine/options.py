"""What a call can ask of a run, checked and in one spelling."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from tspec.engine.errors import CallError
from tspec.plan.cases import Overrides
from tspec.spec.dtypes import DTYPES, canonical_dtype
from tspec.spec.limits import MAX_CASES
from tspec.spec.wording import quote, suggest

MOST_JOBS = 4096

Names = str | Iterable[str] | None


class Shard(NamedTuple):
    number: int  # from 1
    of: int


@dataclass(frozen=True)
class Options:
    keyword: str = ""
    tags: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    shard: Shard | None = None
    overrides: Overrides = field(default_factory=Overrides)
    jobs: int | None = None
    exit_first: bool = False
    scheduler: str | None = None
    diagnose: bool = True  # whether failures are shrunk and saved

    @property
    def rerun_options(self) -> tuple[str, ...]:
        """The options that decide which cases exist, as words of a command."""
        given = self.overrides
        pairs = [("--device", device) for device in given.devices] + [("--backend", name) for name in given.backends]
        numbers = {"--seed": given.seed, "--cases": given.cases}
        pairs += [(option, str(number)) for option, number in numbers.items() if number is not None]
        return tuple(word for pair in pairs for word in pair)


def read_options(
    *,
    k: str | None = None,
    tag: Names = None,
    dtype: Names = None,
    device: Names = None,
    backend: Names = None,
    seed: int | None = None,
    cases: int | None = None,
    shard: str | None = None,
    jobs: int | None = None,
    exit_first: bool = False,
    scheduler: str | None = None,
) -> Options:
    """Takes the options as the command line names them."""
    if cases is not None and not 1 <= cases <= MAX_CASES:
        raise CallError(f"--cases must be from 1 to {MAX_CASES:,}, not {cases}.")
    if seed is not None and not 0 <= seed < 2**63:
        raise CallError(f"--seed must be from 0 to 2**63 - 1, not {seed}.")
    if jobs is not None and not 0 <= jobs <= MOST_JOBS:
        raise CallError(f"-j must be from 0 to {MOST_JOBS:,}, not {jobs}.")
    if jobs == 0 and scheduler:
        raise CallError("-j 0 runs the cases in this process, so it cannot go with --scheduler.")
    devices, backends = (name.lower() for name in _names(device)), map(_backend, _names(backend))
    return Options(
        keyword=k or "",
        tags=_names(tag),
        dtypes=tuple(map(_dtype, _names(dtype))),
        shard=None if shard is None else _shard(shard),
        overrides=Overrides(tuple(dict.fromkeys(devices)), tuple(dict.fromkeys(backends)), seed, cases),
        jobs=jobs,
        exit_first=exit_first,
        scheduler=scheduler,
    )


def _names(given: Names) -> tuple[str, ...]:
    texts = () if given is None else [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    return tuple(name.strip() for text in texts for name in str(text).split(","))


def _dtype(text: str) -> str:
    if name := canonical_dtype(text):
        return name
    raise CallError(f"--dtype {quote(text)} is not a dtype{suggest(text, DTYPES)}")


def _backend(text: str) -> str:
    file, _, function = text.rpartition(":")
    if not file.endswith(".py"):
        return text
    if not os.path.isfile(file):
        raise CallError(f"--backend names the file {quote(file)}, which does not exist.")
    return f"{os.path.abspath(file)}:{function}"


def _shard(text: str) -> Shard:
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise CallError(f"--shard must be I/N with I from 1 to N, such as 2/4, not {quote(text)}.")
    return Shard(int(found[1]), int(found[2]))
