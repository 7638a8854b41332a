"""Times the specs that passed, one case at a time in one worker, so that nothing else of tspec's uses the machine."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tspec.bench.sizes import timing_plan
from tspec.engine.errors import EngineError
from tspec.engine.isolation.template import Template
from tspec.engine.options import Options
from tspec.engine.pools import open_pool
from tspec.engine.selection import Plan, in_shard, select_unsharded
from tspec.engine.slot import Slot
from tspec.engine.trials import SlotTrials
from tspec.engine.worker import Batch, went_wrong
from tspec.plan.outcome import apply_xfail
from tspec.results import Report, SpecResult
from tspec.spec.loading import load_specs

_MEASURE = "tspec.bench.measuring:measure"


def time_specs(report: Report, paths: Iterable[Path], options: Options, show: Callable[[SpecResult], None]) -> Report:
    """`report` is that of checking the same specs. After a KeyboardInterrupt it is returned with the timings so far."""
    specs = {(spec.name, spec.path): spec for spec in report.specs}
    if report.interrupted or report.problems:
        return report
    checked = select_unsharded(load_specs(paths, options.overrides.backends), options)
    plans = filter(None, (timing_plan(plan) for plan in checked if isinstance(plan, Plan)))
    in_process = options.jobs == 0
    template = None if in_process else Template(tuned=False)
    with closing(open_pool(replace(options, jobs=0 if in_process else 1), template)) as pool:
        try:
            for plan in in_shard(plans, options.shard):
                assert isinstance(plan, Plan)
                key = plan.spec.name, plan.spec.path
                result = specs.get(key) or SpecResult(*key, plan.spec.line)
                if result.status not in ("failed", "error"):
                    specs[key] = _timed(result, plan, pool.slots(accelerated=False)[0])
                    show(specs[key])
        except KeyboardInterrupt:
            report = replace(report, interrupted=True)
        except EngineError as error:
            report = replace(report, problems=(str(error),))
    return replace(report, specs=tuple(specs.values()))


def _timed(result: SpecResult, plan: Plan, slot: Slot) -> SpecResult:
    """Each case is checked once more, since it now runs with all threads, and may be larger than any before."""
    spec, timings, notes = plan.spec, [], list(result.notes)
    slot.retire()
    for case in plan.cases:
        if slot.spec is None:
            slot.ask(spec, "use_all_threads")
        done = slot.run(spec, Batch([case]))
        (checked,) = apply_xfail(spec, [case], done.results)
        if went_wrong(checked):
            trials = SlotTrials(slot, spec, Path.cwd() / ".tspec", Batch(()))
            causes = trials.diagnose(done.failures).causes if done.failures else ()
            others = (other for other in result.cases if other.id != case.id)
            checked = checked._replace(variant=spec.variants[case.variant].name)
            return replace(result, cases=(*others, checked), causes=tuple(causes))
        if checked.status != "passed":
            notes.append(f"not timed where it is {checked.status}: {checked.message.partition(chr(10))[0]}")
            continue
        answer = slot.ask(spec, "call", _MEASURE, spec, case, plan.options.compile) or "its worker crashed or hung"
        if isinstance(answer, str):
            return replace(result, own_status="error", message=f"{case.id} passed, but could not be timed: {answer}")
        timings += answer.timings
        notes += answer.notes
    return replace(result, timings=tuple(timings), notes=tuple(dict.fromkeys(notes)))
