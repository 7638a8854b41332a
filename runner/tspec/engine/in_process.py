"""`-j 0`: a worker in the caller's own process, where a debugger works and nothing is caught or captured."""

import sys
from typing import Any

import torch

from tspec.engine.service import Observer, Service
from tspec.engine.worker import Batch, Ran, result_of
from tspec.results import CaseResult


class InProcessWorker(Observer):
    isolated = False

    def __init__(self) -> None:
        self._callers_threads, self._callers_path = torch.get_num_threads(), list(sys.path)
        self._service = Service(self)
        self._results: list[CaseResult] = []

    def finished(self, result: CaseResult) -> None:
        self._results.append(result)

    def run(self, batch: Batch) -> Ran:
        self._results = []
        try:
            self._service.run(batch)
        except SystemExit as request:
            case = batch.cases[len(self._results)]
            self.finished(result_of(case, "failed", "crash", f"The op asked to end the process: {request!r}."))
        return Ran(self._results)

    def ask(self, method: str, *arguments: object) -> Any:
        return getattr(self._service, method)(*arguments)

    def close(self) -> None:
        torch.set_num_threads(self._callers_threads)
        sys.path[:] = self._callers_path
