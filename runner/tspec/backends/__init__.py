"""A backend turns an op into a callable that runs it on some runtime."""

from importlib.metadata import entry_points

from tspec.backends.backend import Backend
from tspec.backends.built_in import PACKAGES, built_in_backend
from tspec.backends.errors import BackendMissing, UnknownBackend
from tspec.backends.supervision import OnExport, exporting
from tspec.backends.users import user_backend

__all__ = ["Backend", "load_backend", "user_backend"]


def load_backend(name: str, on_export: OnExport) -> Backend:
    """A built-in backend, or one that a package registers as an entry point."""
    if name == "eager":
        return Backend(lambda op: op, "def wrap(op):\n    return op\n")
    if name in PACKAGES:
        return built_in_backend(name, on_export)
    registered = entry_points(group="tspec.backends")
    if name not in registered.names:
        known = ", ".join(["eager", *PACKAGES, *sorted(registered.names)])
        raise UnknownBackend(f"There is no backend named {name!r}. There are {known} and file.py:fn.")
    entry = registered[name]
    try:
        with exporting(on_export):
            fn = entry.load()
    except ImportError as error:
        raise BackendMissing(f"The backend {name} ({entry.value}) does not import: {error}.") from error
    return user_backend(fn, on_export, f"{entry.module}:{entry.attr}")
