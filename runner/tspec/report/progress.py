"""How far a run has come: a bar on a terminal, and now and then a plain line in a log."""

import time
from collections import Counter
from collections.abc import Sequence

from rich.console import Console

from tspec.report.wording import tally
from tspec.results import STATUSES, CaseResult, Status


class ProgressLines:
    """Rare enough not to clutter a log, and often enough that CI does not take a long spec for a hung job."""

    interval = 30.0

    def __init__(self, console: Console) -> None:
        self._console = console
        self._counts: Counter[Status] = Counter()
        self._total = 0
        self._shown = time.monotonic()

    def plan(self, cases: int) -> None:
        self._total += cases
        self.advance(())

    def advance(self, results: Sequence[CaseResult]) -> None:
        self._counts.update(result.status for result in results)
        if time.monotonic() - self._shown >= self.interval:
            self.show()
            self._shown = time.monotonic()

    def show(self) -> None:
        self._console.out(f"... {self._counts.total():,} of {self._total:,} cases", self._tally())

    def stop(self) -> None:
        """Plain lines leave nothing to clear."""

    def _tally(self) -> str:
        return f"({tally({status: self._counts[status] for status in STATUSES}) or 'starting'})"


class ProgressBar(ProgressLines):
    interval = 0.1

    def __init__(self, console: Console) -> None:
        from rich import progress  # slow to import, and of no use in a log

        super().__init__(console)
        # Without a thread or redirection, the bar stays out of what an op prints and out of a debugger's way.
        self._bar = progress.Progress(
            progress.BarColumn(bar_width=16),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(compact=True),
            "left",
            "{task.description}",
            console=console,
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task(self._tally(), total=None)
        self._bar.start()
        console.show_cursor()  # a run that is killed cannot bring it back

    def show(self) -> None:
        done = self._counts.total()
        self._bar.update(self._task, total=self._total, completed=done, description=self._tally(), refresh=True)

    def stop(self) -> None:
        self._bar.stop()
