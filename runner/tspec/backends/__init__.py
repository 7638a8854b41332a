"""A backend turns an op into a callable that runs it on some runtime."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tspec.backends.errors import UnknownBackend

Op = Callable[..., Any]


@dataclass(frozen=True)
class Backend:
    wrap: Callable[[Op], Op]
    script: str  # Python source that defines `wrap` without tspec
    keeps_layouts: bool = True
    gradients: bool = True


def load_backend(name: str, on_export: Callable[[bool], None]) -> Backend:
    if name == "eager":
        return Backend(lambda op: op, "def wrap(op):\n    return op\n")
    raise UnknownBackend(f"There is no backend named {name!r}.")


def user_backend(fn: Op, on_export: Callable[[bool], None] = lambda exporting: None) -> Backend:
    return Backend(fn, f"wrap = {fn.__name__}\n")
