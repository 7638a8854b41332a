"""A backend turns an op into a callable that runs it on some runtime.

A built-in backend is the module of its name, which defines `prepare`, and a row in `tspec.spec.backends`.
"""

from tspec.backends.loading import Backend, load_backend, user_backend

__all__ = ["Backend", "load_backend", "user_backend"]
