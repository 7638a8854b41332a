"""The key that gives an argument its form, and the other keys that go with each."""

from tspec.spec.syntax.nodes import Node

_ANY_TENSOR = ("dtype", "device", "layout", "role")

# `data` comes before `shape`, which may stand beside it.
FORMS: dict[str, tuple[str, ...]] = {
    "data": ("shape", "index_of", "along", *_ANY_TENSOR),
    "shape": ("values", "range", "domain", "index_of", "along", "broadcast", *_ANY_TENSOR),
    "file": ("key", *_ANY_TENSOR),
    "make": ("with", "seed", *_ANY_TENSOR),
    "one_of": (),
    "expr": (),
    "text": (),
    "dim_of": (),
    "same_as": (),
    "shape_of": (),
    "dtype_of": (),
    "device_of": (),
    "real": ("imag",),
    "imag": (),
}


def form_of(argument: Node) -> str | None:
    return next((form for form in FORMS if form in argument), None)
