"""A user's own backend: `fn(op)`, or `fn(op, example_inputs)` for one that exports."""

import functools
import inspect
from pathlib import Path
from typing import Any

from tspec.backends import examples
from tspec.backends.backend import Backend
from tspec.backends.errors import Unsupported
from tspec.backends.signatures import Op, once_per_signature
from tspec.backends.source import standalone
from tspec.backends.supervision import OnExport, exporting


def user_backend(fn: Op, on_export: OnExport, name: str) -> Backend:
    """`name` is the `file.py:fn` or `pkg.mod:fn` by which a saved script finds it."""

    def lower(*arguments: Any) -> Op:
        try:
            with exporting(on_export):
                run = fn(*arguments)
        except Exception as error:
            return functools.partial(_raise, error)
        if not callable(run):
            return functools.partial(_raise, TypeError(f"The backend returned {type(run).__name__}, not a callable."))
        return functools.partial(_call, run)

    script = _importing(name)
    if exports := _takes_examples(fn):
        wrap: Op = functools.partial(once_per_signature, functools.partial(examples.with_examples, lower))
        script = f"{standalone(examples)}\n\n{script}"
        script += "wrap = partial(once_per_signature, partial(with_examples, backend))\n"
    else:
        wrap, script = lower, f"{script}wrap = backend\n"
    return Backend(wrap, script, getattr(fn, "keeps_layouts", not exports), getattr(fn, "gradients", not exports))


def _importing(name: str) -> str:
    """Source that binds `backend`. A file goes by its stem, so that it runs once though it may hold the op too."""
    source, _, attribute = name.rpartition(":")
    lines = ["import importlib", "import operator", "import sys", "from functools import partial", ""]
    if source.endswith(".py"):
        lines.append(f"sys.path.append({str(Path(source).parent)!r})")
        source = Path(source).stem
    return "\n".join([*lines, f"backend = operator.attrgetter({attribute!r})(importlib.import_module({source!r}))\n"])


def _takes_examples(fn: Op) -> bool:
    parameters = inspect.signature(fn).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) > 1


def _call(run: Op, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return run(*args, **kwargs)
    except NotImplementedError as error:
        _raise(error)


def _raise(error: Exception, /, *args: Any, **kwargs: Any) -> None:
    """NotImplementedError is how a backend declines a call without importing tspec."""
    if isinstance(error, NotImplementedError):
        raise Unsupported(f"The backend does not support this call: {error}") from error
    raise error
