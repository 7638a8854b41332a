"""Walks values nested in tuples, lists and mappings. Torch's pytree costs more than a whole small case."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

Position = tuple[object, ...]


def map_leaves(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list):
        return [map_leaves(change, item) for item in value]
    if isinstance(value, tuple):
        items = [map_leaves(change, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if type(value) is dict:
        return {key: map_leaves(change, item) for key, item in value.items()}
    return change(value)


def leaves(value: Any, position: Position = ()) -> Iterator[tuple[Position, Any]]:
    """Each leaf with its indices and keys. An empty container is the leaf `()`."""
    if not isinstance(value, list | tuple | Mapping):
        yield position, value
    elif not value:
        yield position, ()
    else:
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from leaves(item, (*position, key))
