"""The plugin that a module from `tspec generate` names. It works where the main one is turned off."""

import os
from pathlib import Path

import pytest

from tspec.pytest_cases.collecting import items_of
from tspec.pytest_cases.running import Runner
from tspec.pytest_cases.totals import pytest_configure as pytest_configure
from tspec.spec.files import LIBRARY_PREFIX
from tspec.spec.loading import load_specs


def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: list[str]) -> list[pytest.Item] | None:
    if name != "TSPEC_PATHS":
        return None
    folder = collector.path.resolve().parent
    paths = (Path(text) if text.startswith(LIBRARY_PREFIX) else Path(os.path.normpath(folder / text)) for text in obj)
    return list(items_of(load_specs(paths, Runner.of(collector.config).options.overrides.backends), collector))
