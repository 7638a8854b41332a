"""Times several functions in turns, so that a change in the machine's speed touches them all alike."""

import statistics
import timeit
from collections.abc import Callable, Mapping
from functools import partial
from time import perf_counter

import torch

from tspec.calls.devices import synchronize

Action = Callable[[], object]

_SECONDS = 0.4  # for each function
_BLOCK_SECONDS = 0.01  # long enough that reading the clock does not count
_LEAST_TURNS = 5
_FLUSH_BYTES = 256 << 20  # several times the largest L2 cache


def time_in_turns(
    functions: Mapping[str, tuple[Action, Action]], device: torch.device
) -> dict[str, tuple[float, float]]:
    """The median seconds of a call, and the interquartile range. Each function has another to run first, untimed."""
    sample = partial(_cold_call, flush=_flush(device)) if device.type == "cuda" else _Blocks(device).sample
    samples: dict[str, list[float]] = {name: [] for name in functions}
    for call, _ in functions.values():
        sample(call)
    end = perf_counter() + _SECONDS * len(functions)
    while perf_counter() < end or any(len(taken) < _LEAST_TURNS for taken in samples.values()):
        for name, (call, prepare) in functions.items():
            prepare()
            samples[name].append(sample(call))
    quartiles = {name: statistics.quantiles(taken, n=4, method="inclusive") for name, taken in samples.items()}
    return {name: (median, high - low) for name, (low, median, high) in quartiles.items()}


class _Blocks:
    """A sample is the mean of a block of calls, as in `torch.utils.benchmark`."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._calls: dict[Action, int] = {}

    def sample(self, call: Action) -> float:
        calls = self._calls.get(call, 1)
        if calls > 1:
            call()  # the other functions have had the caches meanwhile
        seconds = timeit.Timer(call, timer=self._clock).timeit(calls) / calls
        self._calls[call] = max(1, int(_BLOCK_SECONDS / seconds))
        return seconds

    def _clock(self) -> float:
        synchronize(self._device)
        return perf_counter()


def _flush(device: torch.device) -> torch.Tensor:
    return torch.empty(_FLUSH_BYTES, dtype=torch.int8, device=device)


def _cold_call(call: Action, flush: torch.Tensor) -> float:
    """One call on CUDA, with nothing of its own in the L2 cache."""
    with torch.cuda.device(flush.device):
        start, end = torch.Event(enable_timing=True), torch.Event(enable_timing=True)
        flush.zero_()
        start.record()
        call()
        end.record()
        end.synchronize()
        # The events see one stream. Work on the others makes the first wait longer than the second, which is idle.
        first, second = (timeit.timeit(torch.cuda.synchronize, number=1) for _ in range(2))
        return start.elapsed_time(end) / 1000 + max(first - second, 0)
