"""One spec's way through a run: the cases that wait, the results so far, and the conclusion."""

from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from tspec.diagnose.causes import Failure
from tspec.engine.extra_cases import ExtraCases
from tspec.engine.hangs import Hangs
from tspec.engine.memory import Needs
from tspec.engine.selection import Plan, export_of
from tspec.engine.slot import Done
from tspec.engine.trials import Diagnosis
from tspec.engine.worker import result_of
from tspec.plan.case import Case
from tspec.plan.outcome import apply_xfail, conclude
from tspec.results import CaseResult, SpecResult
from tspec.spec.backends import capabilities_of

_FIRST_BATCH, _LARGEST_BATCH = 256, 2048


class SpecRun:
    def __init__(self, plan: Plan) -> None:
        self.spec, self._cases, self._complete = plan.spec, plan.cases, not plan.unselected
        self._extra = ExtraCases(*plan)
        self.waiting: dict[str, deque[Case]] = {}  # by device; no queue is empty
        self.needs = Needs(self.spec)
        self.jobs = 0  # how many slots work on it now
        self.diagnosis: Diagnosis | None = None
        self._results: dict[str, CaseResult] = {}
        self._failures: list[Failure] = []
        self._hangs = Hangs()
        self._next_size = _FIRST_BATCH
        for case in self._cases + self._extra.cases:
            if case.device not in self.waiting:
                self.waiting[case.device] = deque()
            self.waiting[case.device].append(case)

    @property
    def finished(self) -> bool:
        return not (self.waiting or self.jobs or (self._failures and self.diagnosis is None))

    @property
    def has_failed(self) -> bool:
        return bool(self._failures)

    def devices_with_work(self) -> Collection[str]:
        """Those of the waiting cases; when all have run, the one that diagnosis needs."""
        if self.waiting or self.jobs or self.finished:
            return self.waiting
        return [next((failure.case.device for failure in self._failures if failure.case.device != "cpu"), "cpu")]

    def take(self, device: str, shares: int) -> list[Case]:
        """The next batch: cases that share an export, or a share of those that need none."""
        queue = self.waiting[device]
        taken = [queue.popleft()]
        if capabilities_of(taken[0].backend).exports:
            while queue and export_of(queue[0]) == export_of(taken[0]):
                taken.append(queue.popleft())
        else:
            size = min(self._next_size, -(-len(queue) // shares))
            while len(taken) < size and queue[0].backend == taken[0].backend:
                taken.append(queue.popleft())
        if not queue:
            del self.waiting[device]
        return taken

    def put_back(self, cases: Sequence[Case]) -> None:
        if cases:
            self.waiting.setdefault(cases[0].device, deque()).extendleft(reversed(cases))

    def record(self, batch: Sequence[Case], done: Done) -> list[CaseResult]:
        """Takes back the cases that did not run, and returns the results that are new."""
        results = done.results
        self._results.update((result.id, result) for result in results)
        self._failures += self._unexpected(done.failures) if done.failures else []
        self.put_back(batch[len(results) :])
        self._next_size = min(2 * len(results) + 8, _LARGEST_BATCH)
        if results and results[-1].kind == "timeout":
            self._hangs.add(batch[len(results) - 1])
        if done.failures and self._extra.cases:
            for failure in done.failures:
                self._extra.saw_fail(failure.case)
            self.drop("", self._extra.is_needless)
        reason = "Not run, since other cases of this spec timed out."
        return self._selected(results) + (self.drop(reason, self._hangs.is_likely) if self._hangs.count else [])

    def drop(self, reason: str, chosen: Callable[[Case], bool] = lambda case: True) -> list[CaseResult]:
        """Gives up waiting cases."""
        dropped = [case for queue in self.waiting.values() for case in queue if chosen(case)]
        results = [result_of(case, "skipped", "not_run", reason) for case in dropped]
        if results:
            self._results.update((result.id, result) for result in results)
            kept = {device: deque(case for case in queue if not chosen(case)) for device, queue in self.waiting.items()}
            self.waiting = {device: queue for device, queue in kept.items() if queue}
        return self._selected(results)

    def failures(self) -> list[Failure]:
        """Those that no `xfail` entry covers, in the order of the cases and not of their arrival."""
        by_id = {failure.case.id: failure for failure in self._failures}
        return [by_id[case.id] for case in self._cases if case.id in by_id] if by_id else []

    def trial_timeout(self) -> float:
        """While a hang is shrunk, a trial that takes far longer than any case that finished counts as hanging."""
        passed = [result.seconds for result in self._results.values() if result.status == "passed"]
        return max(1, round(10 * max(passed))) if passed and self._hangs.count else float("inf")

    def conclusion(self) -> SpecResult:
        reason = "The run stopped before this case finished."
        cases = self._cases + self._extra.cases
        results = [self._results.get(case.id) or result_of(case, "skipped", "not_run", reason) for case in cases]
        if self._extra.cases:
            results = apply_xfail(self.spec, cases, results)[: len(self._cases)]
        complete = self._complete and not any(result.kind == "not_run" for result in results)
        causes, notes = self.diagnosis or Diagnosis()
        concluded = conclude(self.spec, self._cases, results, causes, complete=complete)
        return replace(concluded, notes=(*concluded.notes, *notes))

    def _selected(self, results: list[CaseResult]) -> list[CaseResult]:
        return [result for result in results if result.id not in self._extra.ids]

    def _unexpected(self, failures: Sequence[Failure]) -> list[Failure]:
        marked = apply_xfail(self.spec, [each.case for each in failures], [each.result for each in failures])
        return [failure for failure, result in zip(failures, marked, strict=True) if result.status == "failed"]
