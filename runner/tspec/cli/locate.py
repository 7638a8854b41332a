from dataclasses import replace
from time import monotonic

import typer

from tspec.cli import parameters as p
from tspec.cli.interrupts import interruptible
from tspec.cli.output import say


def command(
    context: typer.Context,
    paths: p.Paths,
    k: p.Keyword = None,
    tag: p.Tag = None,
    dtype: p.Dtype = None,
    shard: p.Shard = None,
    device: p.Device = None,
    backend: p.Backend = None,
    seed: p.Seed = None,
    cases: p.Cases = None,
    jobs: p.Jobs = None,
    exit_first: p.ExitFirst = False,
    json: p.Json = None,
    junit: p.Junit = None,
    html: p.Html = None,
    verbose: p.Verbose = False,
) -> None:
    """Run specs, and name the first op of each failing one that goes wrong alone.

    A spec of that op is saved under .tspec/. The exit status is that of `run`.
    """
    from tspec.capture.locating.run import locate_failures
    from tspec.destinations import Destinations
    from tspec.engine.run import run_specs
    from tspec.report.console import ConsoleReporter
    from tspec.report.locations import LocationPrinter
    from tspec.results import Report

    started = monotonic()
    options = p.options_of(context)
    destinations = Destinations(json=json, junit=junit, html=html)
    console, report = ConsoleReporter(verbose, options.rerun_options), Report(())
    try:
        with interruptible(in_process=jobs == 0):
            with console:
                report = run_specs(paths, replace(options, diagnose=False), console, context.obj)
            report = locate_failures(report, paths, options, LocationPrinter(say))
    except KeyboardInterrupt:
        report = replace(report, interrupted=True)
    console.finish(report := destinations.write(replace(report, seconds=monotonic() - started)))
    raise typer.Exit(report.exit_status)
