"""Runs work in forked children, since a mutant may hang, crash or ask for all the memory."""

import gc
import os
import pickle
import resource
import signal
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import BinaryIO, TypeVar

import psutil

Item, Result = TypeVar("Item"), TypeVar("Result")
MORE_MEMORY = 4 << 30


def isolated(work: Callable[[], Result]) -> Result:
    """Does work that is expected to end well, but changes its process."""
    (result,) = map_isolated(lambda _: work(), [None], cpu_seconds=0, per_child=1)
    if result is None:
        raise ChildProcessError(f"The process died in {work}.")
    return result


def map_isolated(
    work: Callable[[Item], Result], items: Sequence[Item], *, cpu_seconds: float, per_child: int
) -> list[Result | None]:
    """The result for each item, or None where the child died or used up the item's time. With 0 there is no limit.

    The limit is on CPU time, so that a busy machine changes no result.
    """
    results = []
    while len(results) < len(items):
        batch = items[len(results) :][:per_child]
        finished = _run_child(work, batch, cpu_seconds)
        results += finished
        if len(finished) < len(batch):
            results.append(None)
    return results


def _run_child(work: Callable[[Item], Result], items: Sequence[Item], cpu_seconds: float) -> list[Result]:
    reading, writing = os.pipe()
    gc.freeze()  # Otherwise a collection in the child would copy every page that it shares.
    child = os.fork()
    if child == 0:
        try:
            os.close(reading)
            with open(writing, "wb") as pipe:
                _serve(work, items, cpu_seconds, pipe)
        finally:
            os._exit(0)
    os.close(writing)
    results = []
    with open(reading, "rb") as pipe, suppress(EOFError):
        while True:
            results.append(pickle.load(pipe))
    os.waitpid(child, 0)
    if results and isinstance(results[-1], ChildProcessError):
        raise results[-1]
    return results


def _serve(work: Callable[[Item], Result], items: Sequence[Item], cpu_seconds: float, pipe: BinaryIO) -> None:
    try:
        _confine()
        for item in items:
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)  # Its signal ends the process.
            pipe.write(pickle.dumps(work(item)))
            pipe.flush()
    except Exception:
        pipe.write(pickle.dumps(ChildProcessError(traceback.format_exc())))


def _confine() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _, ceiling = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + MORE_MEMORY, ceiling))
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
