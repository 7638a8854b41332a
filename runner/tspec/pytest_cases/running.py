"""Runs the cases that pytest selected through the engine, ahead of pytest's own loop."""

import fcntl
import pickle
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pytest

from tspec.engine.errors import CallError, EngineError
from tspec.engine.events import Silent
from tspec.engine.isolation.template import Template
from tspec.engine.options import Options, read_options
from tspec.engine.pools import open_pool, usable_cores
from tspec.engine.scheduler import Scheduler
from tspec.engine.selection import Plan, insist_on_overrides
from tspec.results import SpecResult

_RUNNER = pytest.StashKey["Runner"]()


class Runner:
    """One for each pytest process."""

    @classmethod
    def of(cls, config: pytest.Config) -> "Runner":
        if _RUNNER not in config.stash:
            config.stash[_RUNNER] = cls(config)
        return config.stash[_RUNNER]

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.options = _options(config)
        # Torch is imported in the background while pytest collects.
        self._template = None if config.option.collectonly or self.options.jobs == 0 else Template()
        if self._template:
            config.add_cleanup(self._template.close)
        self._concluded: dict[Hashable, SpecResult] = {}

    def queue(self, plans: Mapping[Hashable, Plan]) -> None:
        self._plans = plans
        self._stream: Iterator[tuple[Hashable, SpecResult]] = zip(
            plans, self._scheduler.results(plans.values()), strict=True
        )

    def result(self, key: Hashable) -> SpecResult:
        under_xdist = hasattr(self._config, "workerinput")
        result = self._shared_result(key) if under_xdist else self._streamed_result(key)
        return insist_on_overrides(result, self.options)

    @cached_property
    def _scheduler(self) -> Scheduler:
        scheduler = Scheduler(open_pool(self.options, self._template), Silent())
        self._config.add_cleanup(scheduler.close)
        return scheduler

    def _streamed_result(self, key: Hashable) -> SpecResult:
        """Later specs run in the workers meanwhile."""
        while key not in self._concluded:
            if not (found := next(self._stream, None)):
                raise EngineError("Not run, since the workers were stopped; an earlier test says why.")
            self._concluded[found[0]] = found[1]
        return self._concluded.pop(key)

    def _shared_result(self, key: Hashable) -> SpecResult:
        """Under xdist, the first process to need a spec runs all its selected cases, and the others read the result.

        So `xfail`, the rules about a whole spec and the diagnosis come out as they do without xdist.
        """
        if not self._config.option.basetemp:  # on another machine, which shares no folder
            return next(self._scheduler.results([self._plans[key]]))
        path = Path(self._config.option.basetemp).parent / f"tspec-{list(self._plans).index(key)}.pickle"
        with path.open("a+b") as file:
            fcntl.lockf(file, fcntl.LOCK_EX)
            file.seek(0)
            if stored := file.read():
                result: SpecResult = pickle.loads(stored)
            else:
                result = next(self._scheduler.results([self._plans[key]]))
                file.write(pickle.dumps(result))
        return result


def _options(config: pytest.Config) -> Options:
    given = {name: config.getoption(f"tspec_{name}", None) for name in ("device", "backend", "seed", "cases", "jobs")}
    try:
        options = read_options(**given)
    except CallError as error:
        pytest.exit(f"tspec: {error}", pytest.ExitCode.USAGE_ERROR)
    processes = getattr(config, "workerinput", {}).get("workercount", 1)
    return options if options.jobs is not None else replace(options, jobs=max(usable_cores() // processes, 1))
