"""The arguments and options that several subcommands take."""

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

if TYPE_CHECKING:
    from tspec.engine.options import Options

Paths = Annotated[
    list[Path],
    Argument(
        metavar="PATH",
        readable=False,
        help="Spec files and folders. tspec: is the shipped library, and tspec:aten a part of it.",
    ),
]

Keyword = Annotated[str | None, Option("-k", metavar="TEXT", help="Select the cases with this text in their id.")]
Tag = Annotated[list[str] | None, Option("--tag", metavar="TAG", help="Select the specs with any of these tags.")]
Dtype = Annotated[list[str] | None, Option("--dtype", metavar="DTYPE", help="Select the cases of these dtypes.")]
Shard = Annotated[str | None, Option("--shard", metavar="I/N", help="Select part I of N, counting from 1.")]

Device = Annotated[list[str] | None, Option("--device", metavar="DEVICE", help="Replace the specs' devices.")]
Backend = Annotated[list[str] | None, Option("--backend", metavar="BACKEND", help="Replace the specs' backends.")]
Seed = Annotated[int | None, Option("--seed", metavar="N", help="Replace the specs' seed.")]
Cases = Annotated[
    int | None, Option("--cases", metavar="N", help="Replace the specs' budget for each dtype, device and backend.")
]

Jobs = Annotated[
    int | None,
    Option(
        "-j",
        "--jobs",
        metavar="N",
        help="Use N workers, not one a core. 0 runs in this process, for a debugger.",
    ),
]
ExitFirst = Annotated[bool, Option("-x", "--exit-first", help="Stop at the first failure, and diagnose it.")]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")]
Verbose = Annotated[bool, Option("-v", "--verbose", help="Show headroom, versions and every message.")]

Json = Annotated[Path | None, Option("--json", metavar="FILE", readable=False, help="Write the report as JSON.")]
Junit = Annotated[Path | None, Option("--junit", metavar="FILE", readable=False, help="Write the report as JUnit XML.")]
Html = Annotated[Path | None, Option("--html", metavar="FILE", readable=False, help="Write the report as a web page.")]


def options_of(context: Context) -> "Options":
    """From those of the subcommand's parameters that are the engine's."""
    from tspec.engine.options import read_options

    known = inspect.signature(read_options).parameters
    return read_options(**{name: value for name, value in context.params.items() if name in known})
