"""The subcommands.

Each is the function `command` of the module of that name. It imports what it needs when it is called, so that no
subcommand pays for another.
"""

import sys
from importlib import import_module
from typing import Annotated

import typer

import tspec
from tspec.cli.output import complain
from tspec.engine.errors import CallError, EngineError

_COMMANDS = ("run", "locate", "validate", "list", "schema", "generate", "init", "record")

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name in _COMMANDS:
    _module = import_module(f"tspec.cli.{_name}")
    app.command(_name, context_settings=getattr(_module, "SETTINGS", None))(_module.command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"tspec {tspec.__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Tests PyTorch ops from a few lines of YAML."""


def dispatch(template: object) -> None:
    """A subcommand finds the template process, if one was started for it, as its context's `obj`."""
    try:
        app(prog_name="tspec", obj=template)
    except (CallError, EngineError) as error:
        complain(f"Error: {error}")
        sys.exit(2)
