import os
from pathlib import Path
from typing import Annotated

import typer

from tspec.cli.common import complain, say
from tspec.engine.errors import CallError

SETTINGS = {"allow_interspersed_args": False}  # what follows the script is the script's, `-o` and `--help` too


def command(
    script: Annotated[Path, typer.Argument(metavar="SCRIPT", readable=False, help="The Python script to run.")],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", readable=False, help="Write the specs here.")
    ],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[ARG]...", help="Its own arguments.")] = None,
    op: Annotated[
        str | None, typer.Option("--op", metavar="TARGET", help="Record this function, and not every ATen op.")
    ] = None,
    tensors: Annotated[
        bool, typer.Option("--tensors", help="Store the real tensors, in place of random ones.")
    ] = False,
) -> None:
    """Run a script, and write specs from the calls that it makes.

    No file is overwritten. The exit status is the script's, or 2 if the call is at fault or nothing was recorded.
    """
    from tspec.record.script import Script
    from tspec.report.escaping import shell_command
    from tspec.report.wording import count

    program, folder = Script(script, arguments or ()), output.absolute()
    _check_writable(output)

    from tspec.record.recorder import Recorder
    from tspec.record.specs import write_spec
    from tspec.record.watching import watching

    recorder = Recorder()
    with watching(op, program, recorder.take):
        status = program.run()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        written = {name: write_spec(name, calls, folder, real_tensors=tensors) for name, calls in recorder.by_op()}
    except OSError as error:
        raise CallError(f"Cannot write to {output}: {error.strerror}.") from None
    left_out = recorder.left_out
    left_out.update({(name, why): calls for name, spec in written.items() for why, calls in spec.left_out.items()})
    for (name, why), calls in sorted(left_out.items()):
        complain(f"Left out {count(calls, 'call')} of {name}: {why}.")
    if status:
        complain(f"The script ended with exit status {status}.")
    if not (variants := [spec.variants for spec in written.values() if spec.path]):
        reason = "" if left_out else f", since the script never called {op or 'an op'}"
        complain(f"Error: nothing was recorded{reason}.")
        raise typer.Exit(status or 2)
    if not program.has_main_guard and any(name.startswith(f"{program.path}:") for name in written):
        complain(f'The spec imports {script}, which runs all of it. Put its work under `if __name__ == "__main__":`.')
    say(f"Wrote {count(len(variants), 'spec')} of {count(sum(variants), 'distinct call')} to {output}.")
    say(f"Run them with: {shell_command(['tspec', 'run', str(output)])}")
    raise typer.Exit(status)


def _check_writable(folder: Path) -> None:
    """Before the script runs, which may take long."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise CallError(f"Cannot write to {folder}: {existing} is not a folder that can be written to.")
