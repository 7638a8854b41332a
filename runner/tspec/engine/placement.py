"""Which work an idle slot takes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, islice

from tspec.engine.slot import Slot
from tspec.engine.spec_run import SpecRun
from tspec.results import CaseResult


class Placement:
    def __init__(self) -> None:
        self._owned: set[str] = set()  # kept when a slot leaves, so that its cases are not skipped for want of it
        self._machines: set[str] = set()
        self._absent: defaultdict[tuple[str, str], set[str]] = defaultdict(set)  # by spec and device: on which machines

    def learn(self, slots: Sequence[Slot]) -> None:
        self._machines = {slot.machine for slot in slots}
        self._owned.update(name for slot in slots for name in _names_for(slot.accelerators))

    def choose(self, slot: Slot, runs: Sequence[SpecRun]) -> tuple[SpecRun, str] | None:
        """A spec, and the device whose cases to run, or on which to diagnose it.

        A slot stays with its spec, whose code it has imported; then it starts a spec; only then it helps with one.
        """
        own = _names_for(slot.accelerators)
        current = islice((run for run in runs if run.spec is slot.spec), 1)
        for run in chain(current, (run for run in runs if not run.jobs), runs):
            free = (device for device in run.devices_with_work() if device in own or device not in self._owned)
            fitting = [device for device in free if not self._better_elsewhere(slot, run, device)]
            if fitting:
                return run, max(fitting, key=own.__contains__)
        return None

    def passes_on(self, slot: Slot, run: SpecRun, device: str, results: Sequence[CaseResult]) -> bool:
        """Whether a batch should go to another machine, which may have a device that a spec's own code registers."""
        if device == "cpu" or not any(result.kind == "no_device" for result in results):
            return False
        self._absent[run.spec.name, device].add(slot.machine)
        return self._better_elsewhere(slot, run, device)

    def _better_elsewhere(self, slot: Slot, run: SpecRun, device: str) -> bool:
        absent = self._absent.get((run.spec.name, device), set())
        return slot.machine in absent and device not in self._owned and not self._machines <= absent


def accelerator_index(slot: Slot, device: str) -> int:
    """Which accelerator `cuda` or `auto` means in that slot."""
    named = (name for name in slot.accelerators if device in _names_for([name]))
    return int(next(named, "").partition(":")[2] or 0)


def _names_for(accelerators: Iterable[str]) -> set[str]:
    return {name for each in accelerators for name in (each, each.partition(":")[0], "auto")}
