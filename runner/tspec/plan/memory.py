"""How much memory a case takes, and how much there is."""

import math
import os
import resource
from contextlib import suppress
from pathlib import Path

from tspec.plan.binding import Binding
from tspec.plan.errors import PlanError
from tspec.spec.dtypes import DTYPES

# Of each input: its values, the op's buffer and a snapshot of it, the reference's copy, and an output from each.
_COPIES = 6
_WORKING_BYTES = 8  # for each element, while it is drawn or compared


def memory_limit() -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limit for limit in limits if limit > 0)


def memory_needed(binding: Binding) -> int:
    binding.bind_all()
    blanks = (blank for _, blank in binding.blanks.values())
    return sum(math.prod(blank.shape or ()) * (_COPIES * DTYPES[blank.dtype].size + _WORKING_BYTES) for blank in blanks)


def check_memory(binding: Binding) -> None:
    needed, limit = memory_needed(binding), memory_limit()
    if needed > limit:
        shapes = ", ".join(f"{path} {list(blank.shape)}" for path, (_, blank) in binding.blanks.items() if blank.shape)
        raise PlanError(
            f"this case is too large: with the copies that a verdict needs, {shapes} would take about"
            f" {needed / 2**30:.1f} GiB, and the memory limit is {limit / 2**30:.1f} GiB"
        )


def device_memory_needed(binding: Binding) -> int:
    """The part of `memory_needed` that may lie on the case's accelerator."""
    return 0 if binding.case.device == "cpu" else memory_needed(binding)
