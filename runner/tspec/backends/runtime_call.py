"""Marks the one call that a user of a runtime makes, so that `tspec bench` can time it without what tspec adds."""

from collections.abc import Callable
from functools import partial
from typing import Any

# While `tspec bench` times an op, this holds the function that makes a call and times it.
TIMERS: list[Callable[[Callable[[], Any]], Any]] = []


def in_runtime(run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return TIMERS[-1](partial(run, *args, **kwargs)) if TIMERS else run(*args, **kwargs)
