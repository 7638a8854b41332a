"""The `tspec` command. `app` lists the subcommands."""

import gc
import io
import sys
from contextlib import ExitStack, closing


def main() -> None:
    gc.set_threshold(100_000)  # specs, cases and results are many, live to the end, and form no cycles
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with ExitStack() as stack:
        stack.callback(gc.freeze)  # spares the collection at exit
        template = None
        # Importing torch is most of a small run, so it starts before the command line is even parsed.
        if sys.argv[1:2] in (["run"], ["audit"], ["bench"], ["gap"], ["locate"]) and {"-h", "--help"}.isdisjoint(
            sys.argv
        ):
            from tspec.cli.interrupts import hold_interrupts
            from tspec.engine.isolation.template import Template

            template = stack.enter_context(closing(Template()))
            hold_interrupts()
        from tspec.cli.app import dispatch

        dispatch(template)
