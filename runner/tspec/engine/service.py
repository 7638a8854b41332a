"""The worker's side of the engine: it holds the executor of one spec at a time. This module imports torch."""

import os
import pkgutil
import sys
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from time import monotonic

import torch

from tspec.calls.devices import synchronize
from tspec.engine.worker import Batch, went_wrong
from tspec.execute import environment
from tspec.execute.executor import Executor
from tspec.plan.case import Case
from tspec.plan.phase import Phase
from tspec.results import CaseResult, Repro
from tspec.spec.backends import capabilities_of
from tspec.spec.model import Spec

_SLICE_SECONDS = 0.25  # after this, the rest of a batch goes back, so that idle workers can share it


class Observer:
    """Is told what the worker is doing."""

    def starting(self, timeout: float) -> None: ...

    def entered(self, phase: Phase) -> None: ...

    def finished(self, result: CaseResult) -> None: ...


class Service:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        if os.getcwd() not in sys.path:
            sys.path.insert(0, os.getcwd())
        # The order of a sum depends on the number of threads, which must therefore not depend on `-j`.
        if "OMP_NUM_THREADS" not in os.environ:
            torch.set_num_threads(1)

    def load(self, spec: Spec) -> bool:
        self._spec = spec
        vars(self).pop("_executor", None)
        return True

    @cached_property
    def _executor(self) -> Executor:
        """Made on first use, so that whatever goes wrong in it is the result of a case."""
        return Executor(self._spec, self._observer.entered)

    def run(self, batch: Batch) -> bool:
        """Gives the observer the results of the first cases, and returns whether this process is spent."""
        if batch.accelerator:
            torch.accelerator.set_device_index(batch.accelerator)
        starting, finished, variants = self._observer.starting, self._observer.finished, self._spec.variants
        end = monotonic() + _SLICE_SECONDS
        for case in batch.cases:
            variant = variants[case.variant]
            starting(min(variant.timeout, batch.timeout))
            result = self._executor.run(case, detailed=batch.detailed)
            finished(result)
            if (variant.raises or went_wrong(result)) and _is_damaged(result):
                return True
            if batch.until_failure and went_wrong(result):
                break
            # Cases that share an export stay together.
            if monotonic() > end and not capabilities_of(case.backend).exports:
                break
        return False

    def save(self, case: Case, result: CaseResult, folder: Path) -> Repro | str:
        """The saved regression, or why there is none."""
        self._observer.starting(self._spec.variants[case.variant].timeout)
        try:
            return self._executor.save(case, result, folder)
        except Exception as error:
            return f"{type(error).__name__}: {error}"

    def call(self, function: str, *arguments: object) -> object:
        """What the function of this `module:name` returns. The caller cannot import it, since it needs torch."""
        return pkgutil.resolve_name(function)(*arguments)

    def survey(self, devices: Iterable[str]) -> tuple[dict[str, str], dict[str, str]]:
        """The versions of the packages, and a description of each device."""
        return environment.versions(), {name: environment.describe_device(name) for name in devices}

    accelerators: Callable[[], list[str]] = staticmethod(environment.accelerators)


def _is_damaged(result: CaseResult) -> bool:
    """A write beside a tensor may have gone farther than the guard, and a device's errors are sticky."""
    if result.kind == "wrote_outside" or (result.kind == "exception" and result.device != "cpu"):
        return True
    # Even a case on the CPU may have used the accelerator.
    accelerator = torch.accelerator.current_accelerator()
    try:
        if accelerator and getattr(torch.get_device_module(accelerator), "is_initialized", bool)():
            synchronize(accelerator)
    except RuntimeError:
        return True
    return False
