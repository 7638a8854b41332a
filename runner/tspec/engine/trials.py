"""Diagnosis, with its trials run in a slot."""

from dataclasses import dataclass
from pathlib import Path

from tspec.engine.errors import Cancelled
from tspec.engine.slot import Slot
from tspec.engine.worker import Batch
from tspec.plan.case import Case
from tspec.results import CaseResult, Repro
from tspec.spec.model import Spec


@dataclass
class SlotTrials:
    slot: Slot
    spec: Spec
    folder: Path
    settings: Batch  # all but the cases

    def run(self, case: Case, *, fresh: bool = False) -> CaseResult:
        if fresh:
            self.slot.refresh()
        results = self.slot.run(self.spec, self.settings._replace(cases=[case], detailed=True)).results
        if not results:
            raise Cancelled
        return results[0]

    def save(self, case: Case, result: CaseResult) -> Repro | None:
        repro: Repro | None = self.slot.ask(self.spec, "save", case, result, self.folder)
        return repro
