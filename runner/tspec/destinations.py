"""Writes the files that a call asks for, each whole or not at all."""

import errno
import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from tspec.engine.errors import CallError
from tspec.results import Report


class Destinations:
    """A path for each format. One that could not be written after the run is refused at once."""

    def __init__(self, paths: Mapping[str, Path]) -> None:
        self._paths = {format: checked(f"--{format}", path) for format, path in paths.items()}
        if len(set(map(os.path.realpath, self._paths.values()))) < len(self._paths):
            raise CallError("Two reports have the same path. Give each a file of its own.")

    def write(self, report: Report) -> Report:
        """Returns the report, with a problem for each file that could not be written."""
        for format, path in self._paths.items():
            try:
                write_whole(path, import_module(f"tspec.report.formats.{format}").render(report))
            except OSError as error:
                report = replace(report, problems=(*report.problems, _cannot_write(f"--{format}", path, error)))
        return report


def checked(option: str, path: Path) -> Path:
    """Makes the missing folders. Returns the absolute path, since an op under `-j 0` may change the working folder."""
    # After a forgotten file name, the option takes the first spec for its own.
    if path.suffix.lower() in (".yaml", ".yml", ".py"):
        raise CallError(f"{option} takes the file to write the report to, but {path} is named like a spec or its code.")
    try:
        if code := errno.EISDIR if path.is_dir() else path.exists() and not os.access(path, os.W_OK) and errno.EACCES:
            raise OSError(code, os.strerror(code))
        if not _stream(path):
            _draft_beside(Path(os.path.realpath(path))).unlink()
    except OSError as error:
        raise CallError(_cannot_write(option, path, error)) from None
    return path.absolute()


def write_whole(path: Path, text: str) -> None:
    if stream := _stream(path):
        sys.stdout.flush()
        with open(stream, "wb", closefd=isinstance(stream, Path)) as opened:
            opened.write(text.encode())
        return
    target = Path(os.path.realpath(path))  # a symbolic link stays, and the file that it names is replaced
    draft = _draft_beside(target)
    try:
        draft.write_bytes(text.encode())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _stream(path: Path) -> int | Path | None:
    """What to open where the path is a device, a pipe, or this process's own output: those cannot be replaced."""
    try:
        found = path.stat()
    except FileNotFoundError:
        return None
    for descriptor in (1, 2):
        if os.path.samestat(found, os.fstat(descriptor)):
            return descriptor
    return None if path.is_file() else path


def _draft_beside(target: Path) -> Path:
    # Not `tempfile`, whose files only their owner can read.
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".tspec-{os.urandom(6).hex()}.tmp")
    draft.touch(exist_ok=False)
    return draft


def _cannot_write(option: str, path: Path, error: OSError) -> str:
    return f"{option} cannot write to {path}: {error.strerror}."
