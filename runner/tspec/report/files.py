"""Puts a report in a file, whole or not at all."""

import errno
import os
import shutil
import sys
from importlib import import_module
from pathlib import Path
from typing import Literal

from tspec.results import Report

Format = Literal["json", "junit", "html"]


def check_writable(path: Path) -> None:
    """Makes the missing folders, and raises OSError now if the report could not be written after the run."""
    if path.is_dir():
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    if path.exists() and not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    if not _stream(path):
        _draft_beside(_target(path)).unlink()


def write_report(report: Report, format: Format, path: Path) -> None:
    # Each format is imported when it is asked for, since Jinja2 alone would slow every start.
    content: bytes = import_module(f"tspec.report.{format}_report").render(report).encode()
    if stream := _stream(path):
        sys.stdout.flush()
        with open(stream, "wb", closefd=isinstance(stream, Path)) as opened:
            opened.write(content)
        return
    target = _target(path)
    draft = _draft_beside(target)
    try:
        draft.write_bytes(content)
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


def _target(path: Path) -> Path:
    """A symbolic link stays, and the file that it names is replaced."""
    return Path(os.path.realpath(path))


def _draft_beside(target: Path) -> Path:
    # Not `tempfile`, whose files only their owner can read.
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".tspec-{os.urandom(6).hex()}.tmp")
    draft.touch(exist_ok=False)
    return draft
