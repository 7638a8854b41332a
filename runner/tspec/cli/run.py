import typer

from tspec.cli.common import Paths
from tspec.cli.interrupts import interruptible
from tspec.option_list import read_options


def command(context: typer.Context, paths: Paths, **given: object) -> None:
    """Run specs. This executes the code that they name.

    The exit status is 2 if a spec or the call is at fault, or nothing passed or failed; else 1 if a case failed.
    """
    from tspec.destinations import Destinations
    from tspec.engine.run import run_specs
    from tspec.report.console import ConsoleReporter
    from tspec.results import Report

    options = read_options(given, "run")
    destinations = Destinations(options)
    with ConsoleReporter(options.verbose, options.rerun_options) as console:
        try:
            with interruptible(in_process=options.jobs == 0):
                report = run_specs(paths, options, console, context.obj)
        except KeyboardInterrupt:  # before the first spec was read
            report = Report((), interrupted=True)
        console.finish(report := destinations.write(report))
    raise typer.Exit(report.exit_status)
