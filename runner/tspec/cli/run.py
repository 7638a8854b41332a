import typer

from tspec.cli import parameters as p
from tspec.cli.interrupts import interruptible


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
    scheduler: p.Scheduler = None,
    json: p.Json = None,
    junit: p.Junit = None,
    html: p.Html = None,
    verbose: p.Verbose = False,
) -> None:
    """Run specs. This executes the code that they name.

    The exit status is 2 if a spec or the call is at fault, or nothing passed or failed; else 1 if a case failed.
    """
    from tspec.destinations import Destinations
    from tspec.engine.run import run_specs
    from tspec.report.console import ConsoleReporter
    from tspec.results import Report

    options = p.options_of(context)
    destinations = Destinations(json=json, junit=junit, html=html)
    with ConsoleReporter(verbose, options.rerun_options) as console:
        try:
            with interruptible(in_process=jobs == 0):
                report = run_specs(paths, options, console, context.obj)
        except KeyboardInterrupt:  # before the first spec was read
            report = Report((), interrupted=True)
        console.finish(report := destinations.write(report))
    raise typer.Exit(report.exit_status)
