"""Walks values nested in tuples, lists and mappings. Torch's pytree costs more than a whole small case."""

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

Position = tuple[object, ...]

_CONTAINERS = (list, tuple, Mapping)


def map_leaves(change: Callable[[Any], Any], value: Any) -> Any:
    """Named tuples and subclasses of dict keep their type, so that their fields keep their names."""
    if isinstance(value, list):
        return [map_leaves(change, item) for item in value]
    if isinstance(value, tuple):
        items = [map_leaves(change, item) for item in value]
        if hasattr(value, "_fields"):
            return type(value)(*items)
        return type(value)(items) if hasattr(value, "n_fields") else tuple(items)  # torch's, as `topk` returns
    if isinstance(value, dict):
        changed = copy.copy(value)
        for key, item in value.items():
            changed[key] = map_leaves(change, item)
        return changed
    return change(value)


def leaves(value: Any, position: Position = ()) -> Iterator[tuple[Position, Any]]:
    """Each leaf with its indices and keys. An empty container is the leaf `()`."""
    if not isinstance(value, _CONTAINERS):
        yield position, value
    elif not value:
        yield position, ()
    else:
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from leaves(item, (*position, key))
