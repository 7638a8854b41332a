import os
from pathlib import Path
from typing import Annotated

import typer

from tspec.cli.common import Paths, complain, say
from tspec.engine.errors import CallError

_HEADER = '"""Written by `tspec generate`.'
_MODULE = f'''{_HEADER} The specs are read when pytest collects this module, so it never goes stale."""

pytest_plugins = ["tspec.pytest_cases.generated"]

# Spec files and folders, relative to this file. Each of their cases is a test.
TSPEC_PATHS = {{paths!a}}
'''


def command(
    paths: Paths,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The module, such as test_specs.py.")],
) -> None:
    """Write a pytest module whose tests are the specs' cases."""
    from tspec.engine.selection import validate
    from tspec.report.escaping import shell_command
    from tspec.spec.files import LIBRARY_PREFIX
    from tspec.spec.loading import load_specs

    if output.suffix != ".py":
        raise CallError(f"-o must name a Python file, such as test_specs.py, not {output}.")
    if mistakes := [result.message for result in map(validate, load_specs(paths)) if result.status == "error"]:
        complain("\n".join(mistakes))
        raise typer.Exit(2)
    folder = output.resolve().parent
    # A link to a spec keeps its own name, which is the spec's.
    relative = {str(path): os.path.relpath(path.parent.resolve() / path.name, folder) for path in paths}
    written = [given if given.startswith(LIBRARY_PREFIX) else path for given, path in relative.items()]
    try:
        if output.exists() and (old := output.read_bytes()) and not old.startswith(_HEADER.encode()):
            raise CallError(f"{output} was not written by `tspec generate`, so it is left alone. Choose another name.")
        folder.mkdir(parents=True, exist_ok=True)
        output.write_text(_MODULE.format(paths=written))
    except OSError as error:
        raise CallError(f"Cannot write to {output}: {error.strerror}.") from None
    say(f"Wrote {output}. Run it with: {shell_command(['pytest', str(output)])}")
