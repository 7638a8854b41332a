"""From loaded specs to the cases that a call selects."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, groupby
from typing import NamedTuple

from tspec.engine.options import Options, Shard
from tspec.plan.case import Case
from tspec.plan.cases import apply_overrides, check_plan, plan_cases
from tspec.plan.errors import PlanError
from tspec.results import SpecResult
from tspec.spec.backends import capabilities_of
from tspec.spec.model import InvalidSpec, Problem, Spec


class Plan(NamedTuple):
    spec: Spec
    cases: list[Case]
    unselected: list[Case]


def select(specs: Iterable[Spec | InvalidSpec], options: Options) -> Iterator[Plan | SpecResult]:
    """A plan for each spec that has selected cases, and the result of each spec that cannot run."""
    places = count()
    for spec in specs:
        if isinstance(spec, InvalidSpec):
            yield validate(spec)
            continue
        tagged = [not options.tag or not set(options.tag).isdisjoint(variant.tags) for variant in spec.variants]
        if not any(tagged):
            continue
        try:
            spec = apply_overrides(spec, options.overrides)
            cases = plan_cases(spec)
        except PlanError as error:
            yield _unplannable(spec, error)
            continue
        chosen = [
            case
            for case in (_in_shard(cases, options.shard, places) if options.shard else cases)
            if tagged[case.variant] and options.k in case.id
            if not options.dtype or case.dtype in options.dtype
        ]
        if chosen:
            yield narrowed(Plan(spec, cases, []), chosen)


def narrowed(plan: Plan, chosen: Sequence[Case]) -> Plan:
    """The plan of some of its cases, which keep their order."""
    ids = {case.id for case in chosen}
    if len(ids) == len(plan.cases):
        return plan
    unselected = [case for case in plan.cases if case.id not in ids]
    return Plan(plan.spec, [case for case in plan.cases if case.id in ids], plan.unselected + unselected)


def validate(spec: Spec | InvalidSpec) -> SpecResult:
    """`passed` if the spec can run, as far as can be told without running or fully planning it."""
    if isinstance(spec, InvalidSpec):
        return _refused(spec, spec.problems)
    try:
        check_plan(spec)
    except PlanError as error:
        return _unplannable(spec, error)
    return SpecResult(spec.name, spec.path, spec.line, own_status="passed")


def absent_as_error(spec: SpecResult, options: Options) -> SpecResult:
    """An absent device or backend that the call named is an error, so that a broken machine cannot go green."""
    named = {"no_device": options.overrides.devices, "no_backend": options.overrides.backends}
    if not any(named.values()):
        return spec
    cases = (case._replace(status="error") if named.get(case.kind) else case for case in spec.cases)
    return replace(spec, cases=tuple(cases))


def export_of(case: Case) -> object:
    """Equal for the cases that share an export, and so should run in one worker."""
    if not capabilities_of(case.backend).exports:
        return case.id
    return case.variant, case.dtype, case.device, case.backend, case.dims, case.picks


def _in_shard(cases: list[Case], shard: Shard, places: Iterator[int]) -> Iterator[Case]:
    """The shards take cases in turn. `places` counts on from one spec to the next, so that the shards are even."""
    for _, together in groupby(cases, export_of):
        if next(places) % shard.of == shard.number - 1:
            yield from together


def _unplannable(spec: Spec, error: PlanError) -> SpecResult:
    return _refused(spec, [Problem(spec.path, spec.line, 1, str(error))])


def _refused(spec: Spec | InvalidSpec, problems: Iterable[Problem]) -> SpecResult:
    return SpecResult(spec.name, spec.path, spec.line, own_status="error", message="\n".join(map(str, problems)))
