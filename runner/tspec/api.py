"""`tspec run` as a function."""

from collections.abc import Iterable
from contextlib import closing, nullcontext
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from tspec.engine.isolation.template import Template

if TYPE_CHECKING:
    from tspec.results import Report


def run(
    *paths: str | PathLike[str],
    k: str | None = None,
    tag: str | Iterable[str] | None = None,
    dtype: str | Iterable[str] | None = None,
    device: str | Iterable[str] | None = None,
    backend: str | Iterable[str] | None = None,
    seed: int | None = None,
    cases: int | None = None,
    jobs: int | None = None,
    exit_first: bool = False,
    shard: str | None = None,
    scheduler: str | None = None,
    json: str | PathLike[str] | None = None,
    junit: str | PathLike[str] | None = None,
    html: str | PathLike[str] | None = None,
) -> "Report":
    """Runs the specs in worker processes, prints nothing, and returns the report.

    The report's `ok` is true where the command would exit with 0. The options are the command's, and a bad one is a
    ValueError. After Ctrl-C the reports so far are written, and KeyboardInterrupt is raised.
    """
    with nullcontext() if jobs == 0 or scheduler else closing(Template()) as template:
        from tspec.destinations import Destinations
        from tspec.engine.events import Silent
        from tspec.engine.options import read_options
        from tspec.engine.run import run_specs

        options = read_options(
            k=k,
            tag=tag,
            dtype=dtype,
            device=device,
            backend=backend,
            seed=seed,
            cases=cases,
            jobs=jobs,
            exit_first=exit_first,
            shard=shard,
            scheduler=scheduler,
        )
        destinations = Destinations(json=json, junit=junit, html=html)
        report = destinations.write(run_specs(map(Path, paths), options, Silent(), template))
    if report.interrupted:
        raise KeyboardInterrupt
    return report
