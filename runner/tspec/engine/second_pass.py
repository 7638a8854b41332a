"""Goes through the specs of a finished run again, in one worker, for the commands that measure them."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tspec.engine.errors import EngineError
from tspec.engine.isolation.template import Template
from tspec.engine.options import Options
from tspec.engine.pools import open_pool
from tspec.engine.selection import Plan, in_shard, select_unsharded
from tspec.engine.slot import Slot
from tspec.results import Report, SpecResult
from tspec.spec.loading import load_specs


def second_pass(
    report: Report,
    paths: Iterable[Path],
    options: Options,
    choose: Callable[[Plan], Plan | None],
    measure: Callable[[SpecResult, Plan, Slot], SpecResult],
    *,
    is_tuned: bool = True,
) -> Report:
    """`choose` picks each spec's cases. After a KeyboardInterrupt the report has what was measured so far."""
    specs = {(spec.name, spec.path): spec for spec in report.specs}
    if report.interrupted or report.problems:
        return report
    checked = select_unsharded(load_specs(paths, options.overrides.backends), options)
    plans = filter(None, (choose(plan) for plan in checked if isinstance(plan, Plan)))
    template = None if is_tuned or options.jobs == 0 else Template(tuned=False)
    with closing(open_pool(replace(options, jobs=0 if options.jobs == 0 else 1), template)) as pool:
        try:
            for plan in in_shard(plans, options.shard):
                assert isinstance(plan, Plan)
                key = plan.spec.name, plan.spec.path
                result = specs.get(key) or SpecResult(*key, plan.spec.line)
                if result.status != "error":
                    specs[key] = measure(result, plan, pool.slots(accelerated=False)[0])
        except KeyboardInterrupt:
            report = replace(report, interrupted=True)
        except EngineError as error:
            report = replace(report, problems=(str(error),))
    return replace(report, specs=tuple(specs.values()))
