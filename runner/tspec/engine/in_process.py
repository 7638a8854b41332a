"""`-j 0`: a worker in the caller's own process, where a debugger works and nothing is caught or captured."""

import warnings
from typing import Any

import torch

from tspec.calls.patches import PATCHES
from tspec.calls.settings import SETTINGS
from tspec.calls.targets import forget_changed_files
from tspec.engine.service import Observer, Service
from tspec.engine.worker import Batch, Ran
from tspec.results import CaseResult


class InProcessWorker(Observer):
    isolated = False

    def __init__(self) -> None:
        forget_changed_files()
        self._callers_threads = torch.get_num_threads()
        self._service = Service(self)
        self._results: list[CaseResult] = []

    def finished(self, result: CaseResult) -> None:
        self._results.append(result)

    def run(self, batch: Batch) -> Ran:
        self._results = []
        with warnings.catch_warnings(action="ignore"):  # the caller's filters neither act on an op nor are changed
            self._service.run(batch)
        return Ran(self._results)

    def ask(self, method: str, *arguments: object) -> Any:
        return getattr(self._service, method)(*arguments)

    def close(self) -> None:
        torch.set_num_threads(self._callers_threads)
        SETTINGS.release()
        PATCHES.apply(True)
