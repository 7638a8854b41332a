"""Measures the layers of each spec, passing or not, in one case for each variant, dtype, device and backend."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tspec.bench.sizes import timing_plan
from tspec.engine.errors import EngineError
from tspec.engine.options import Options
from tspec.engine.pools import open_pool
from tspec.engine.selection import Plan, in_shard, select_unsharded
from tspec.engine.slot import Slot
from tspec.plan.binding import Binding
from tspec.plan.case import Case
from tspec.results import Gap, Report, SpecResult
from tspec.spec.loading import load_specs

_MEASURE = "tspec.gap.measuring:measure_gap"


def measure_specs(
    report: Report, paths: Iterable[Path], options: Options, show: Callable[[SpecResult], None]
) -> Report:
    """`report` is that of checking the same specs. After a KeyboardInterrupt it is returned with the gaps so far."""
    specs = {(spec.name, spec.path): spec for spec in report.specs}
    if report.interrupted or report.problems:
        return report
    checked = select_unsharded(load_specs(paths, options.overrides.backends), options)
    plans = filter(None, (timing_plan(plan) for plan in checked if isinstance(plan, Plan)))
    with closing(open_pool(replace(options, jobs=0 if options.jobs == 0 else 1))) as pool:
        try:
            for plan in in_shard(map(_with_largest_cases, plans), options.shard):
                assert isinstance(plan, Plan)
                key = plan.spec.name, plan.spec.path
                result = specs.get(key) or SpecResult(*key, plan.spec.line)
                if result.status != "error":
                    specs[key] = _measured(result, plan, pool.slots(accelerated=False)[0])
                    show(specs[key])
        except KeyboardInterrupt:
            report = replace(report, interrupted=True)
        except EngineError as error:
            report = replace(report, problems=(str(error),))
    return replace(report, specs=tuple(specs.values()))


def _with_largest_cases(plan: Plan) -> Plan:
    def size(case: Case) -> int:
        return Binding(plan.spec.variants[case.variant], case).elements()

    largest = {(case.variant, case.dtype, case.device, case.backend): case for case in sorted(plan.cases, key=size)}
    return Plan(plan.spec, [largest[key] for key in sorted(largest)], plan.options)


def _measured(result: SpecResult, plan: Plan, slot: Slot) -> SpecResult:
    for case in plan.cases:
        answer = slot.ask(plan.spec, "call", _MEASURE, plan.spec, case) or "its worker crashed or hung"
        if isinstance(answer, Gap):
            result = replace(result, gaps=(*result.gaps, answer) if answer.layers or answer.left_out else result.gaps)
        elif result.status == "failed":
            result = replace(result, notes=(*result.notes, f"{case.id} could not be measured: {answer}"))
        else:
            return replace(result, own_status="error", message=f"{case.id} could not be measured: {answer}")
    return result
