"""The files that a call asks to have its report in."""

import os
from dataclasses import replace
from pathlib import Path

from tspec.engine.errors import CallError
from tspec.report.files import Format, check_writable, write_report
from tspec.results import Report

Given = str | os.PathLike[str] | None


class Destinations:
    """Refuses a path at once if it could not be written after the run."""

    def __init__(self, *, json: Given = None, junit: Given = None, html: Given = None) -> None:
        given: dict[Format, Given] = {"json": json, "junit": junit, "html": html}
        self._paths = {format: checked(f"--{format}", Path(path)) for format, path in given.items() if path is not None}
        if len(set(map(os.path.realpath, self._paths.values()))) < len(self._paths):
            raise CallError("Two reports have the same path. Give each a file of its own.")

    def write(self, report: Report) -> Report:
        """Returns the report, with a problem for each file that could not be written."""
        for format, path in self._paths.items():
            try:
                write_report(report, format, path)
            except OSError as error:
                report = replace(report, problems=(*report.problems, _cannot_write(f"--{format}", path, error)))
        return report


def checked(option: str, path: Path) -> Path:
    """The absolute path, since an op under `-j 0` may change the working folder."""
    # After a forgotten file name, the option takes the first spec for its own.
    if path.suffix.lower() in (".yaml", ".yml", ".py"):
        raise CallError(f"{option} takes the file to write the report to, but {path} is named like a spec or its code.")
    try:
        check_writable(path)
    except OSError as error:
        raise CallError(_cannot_write(option, path, error)) from None
    return path.absolute()


def _cannot_write(option: str, path: Path, error: OSError) -> str:
    return f"{option} cannot write to {path}: {error.strerror}."
