from dataclasses import replace
from time import monotonic

import typer

from tspec.cli.common import Paths, say
from tspec.cli.interrupts import interruptible
from tspec.option_list import read_options


def command(context: typer.Context, paths: Paths, **given: object) -> None:
    """Run specs, and name the first op of each failing one that goes wrong alone.

    A spec of that op is saved under .tspec/. The exit status is that of `run`.
    """
    from tspec.destinations import Destinations
    from tspec.engine.run import run_specs
    from tspec.locate.run import locate_failures
    from tspec.report.console import ConsoleReporter
    from tspec.report.locations import LocationPrinter
    from tspec.results import Report

    started = monotonic()
    options = read_options(given, "locate")
    destinations = Destinations(options)
    console, report = ConsoleReporter(options.verbose, options.rerun_options), Report(())
    try:
        with interruptible(in_process=options.jobs == 0):
            with console:
                report = run_specs(paths, replace(options, diagnose=False), console, context.obj)
            report = locate_failures(report, paths, options, LocationPrinter(say))
    except KeyboardInterrupt:
        report = replace(report, interrupted=True)
    console.finish(report := destinations.write(replace(report, seconds=monotonic() - started)))
    raise typer.Exit(report.exit_status)
