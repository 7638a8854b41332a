"""A whole run, from paths to the report."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from time import monotonic

from tspec.engine.errors import EngineError
from tspec.engine.events import Listener
from tspec.engine.isolation.template import Template
from tspec.engine.options import Options
from tspec.engine.pools import open_pool
from tspec.engine.scheduler import Scheduler
from tspec.engine.selection import absent_as_error, select
from tspec.results import Report, SpecResult
from tspec.spec.loading import load_specs


def run_specs(paths: Iterable[Path], options: Options, listener: Listener, template: Template | None = None) -> Report:
    """After a KeyboardInterrupt it returns the report so far. It closes the `template`, if one was started."""
    started = monotonic()
    specs: list[SpecResult] = []
    report = Report((), rerun_options=options.rerun_options)

    def conclude(results: Iterable[SpecResult]) -> None:
        for result in results:
            specs.append(absent_as_error(result, options))
            listener.concluded(specs[-1])

    pool = open_pool(options, template)
    with closing(Scheduler(pool, listener, exit_first=options.exit_first, diagnose=options.diagnose)) as scheduler:
        try:
            conclude(scheduler.results(select(load_specs(paths, options.overrides.backends), options)))
        except KeyboardInterrupt:
            report = replace(report, interrupted=True)
        except EngineError as error:
            report = replace(report, problems=(str(error),))
        conclude(scheduler.abandon())
    versions, devices = dict(scheduler.versions), dict(sorted(scheduler.devices.items()))
    return replace(report, specs=tuple(specs), seconds=monotonic() - started, versions=versions, devices=devices)
