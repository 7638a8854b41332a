"""A user's own backend: `fn(op)`, or `fn(op, example_inputs)` for one that exports."""

import functools
import inspect
from typing import Any

from tspec.backends import examples
from tspec.backends.backend import Backend
from tspec.backends.errors import Unsupported
from tspec.backends.signatures import Op, once_per_signature
from tspec.backends.source import standalone
from tspec.backends.supervision import OnExport, exporting


def user_backend(fn: Op, on_export: OnExport = lambda exporting: None, expression: str = "") -> Backend:
    """`expression` is how a saved script gets hold of `fn`."""
    expression = expression or f"__import__('runpy').run_path({inspect.getfile(inspect.unwrap(fn))!r})[{fn.__name__!r}]"

    def lower(*arguments: Any) -> Op:
        try:
            with exporting(on_export):
                run = fn(*arguments)
        except Exception as error:
            return functools.partial(_raise, error)
        if not callable(run):
            return functools.partial(_raise, TypeError(f"The backend returned {type(run).__name__}, not a callable."))
        return functools.partial(_call, run)

    exports = _takes_examples(fn)
    if exports:
        wrap: Op = functools.partial(once_per_signature, functools.partial(examples.with_examples, lower))
        body = f"once_per_signature(lambda *call: with_examples({expression}, *call), op)"
    else:
        wrap, body = lower, f"{expression}(op)"
    return Backend(
        wrap,
        (f"{standalone(examples)}\n\n" if exports else "") + f"def wrap(op):\n    return {body}\n",
        keeps_layouts=getattr(fn, "keeps_layouts", not exports),
        gradients=getattr(fn, "gradients", not exports),
    )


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
