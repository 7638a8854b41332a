"""What the runner puts around a runtime, and a saved script does without: silence, timing, and plain errors."""

import contextlib
import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from tspec.backends.errors import Unsupported
from tspec.backends.flattening import tensors_of
from tspec.backends.refusals import causes, find_refusal
from tspec.backends.shortcuts import shortcuts
from tspec.backends.signatures import Arguments, Op, Prepare
from tspec.spec.dtypes import DTYPES

OnExport = Callable[[bool], None]


@contextlib.contextmanager
def exporting(on_export: OnExport) -> Iterator[None]:
    on_export(True)
    try:
        yield
    finally:
        on_export(False)


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Keeps logs and warnings off the console. An error that passes through takes the runtime's own log along."""
    with tempfile.TemporaryFile("w+", errors="replace") as log, warnings.catch_warnings(action="ignore"):
        sys.stderr.flush()
        console, level = os.dup(2), logging.root.manager.disable
        os.dup2(log.fileno(), 2)
        logging.disable()
        try:
            yield
        except Exception as error:
            log.seek(0)
            error.__notes__ = [line.strip() for line in log if line.startswith("[") and "cpuinfo" not in line]
            raise
        finally:
            sys.stderr.flush()
            logging.disable(level)
            os.dup2(console, 2)
            os.close(console)


def supervised(name: str, prepare: Prepare, on_export: OnExport) -> Prepare:
    def supervised_prepare(op: Op, arguments: Arguments) -> Op:
        run: Op | Exception
        try:
            with exporting(on_export), silenced(), shortcuts(name):
                run = prepare(op, arguments)
        except Exception as error:
            run = error  # kept, so that it does not cost an export for each case

        def call(*args: Any, **kwargs: Any) -> Any:
            if isinstance(run, Exception):
                raise _explained(name, run, (args, kwargs))
            try:
                return _run_for_reason(run, (args, kwargs))
            except Exception as error:
                raise _explained(name, error, (args, kwargs)) from None

        return call

    return supervised_prepare


def _run_for_reason(run: Op, arguments: Arguments) -> Any:
    """A run is not silenced at first, or a crash would lose its last words. A bare error code is worth a second."""
    args, kwargs = arguments
    try:
        return run(*args, **kwargs)
    except RuntimeError as error:
        if "failed with error 0x" not in str(error):
            raise
    with silenced():
        return run(*args, **kwargs)


def _explained(name: str, error: Exception, arguments: Arguments) -> Exception:
    log = getattr(error, "__notes__", [])
    if reason := find_refusal(error, "\n".join(log)):
        return Unsupported(f"{name} does not support this call{_scalar_types(arguments)}: {reason.rstrip('.')}.")
    *_, root = causes(error)  # the errors around it hold only advice
    message = "\n".join([f"{name} raised {type(root).__name__}: {root}", *log[:2]])
    return RuntimeError(message).with_traceback(root.__traceback__)


def _scalar_types(arguments: Arguments) -> str:
    names = dict.fromkeys(str(tensor.dtype).removeprefix("torch.") for tensor in tensors_of(arguments))
    spelt = [f"{DTYPES[name].scalar_type} ({name})" if name in DTYPES else name for name in names]
    return f" on {', '.join(spelt)}" if spelt else ""
