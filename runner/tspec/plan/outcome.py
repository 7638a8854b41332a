"""The rules that need all of a spec's results: `xfail`, and that nothing passes without evidence."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from tspec.plan.binding import Binding
from tspec.plan.case import Case
from tspec.plan.marks import matching, random_paths
from tspec.results import REFUSED_LAYOUT, CaseResult, Cause, SpecResult, Status
from tspec.spec.arguments import PATTERNS
from tspec.spec.model import Mark, Spec

_JUDGED = ("passed", "failed", "xfailed")


def apply_xfail(spec: Spec, cases: Sequence[Case], results: Sequence[CaseResult]) -> list[CaseResult]:
    """If any case of an `xfail` entry fails, all of its cases are `xfailed`."""
    settled = list(results)
    for mark, indices in _xfail_cases(spec, cases, results).items():
        if any(results[index].status != "passed" for index in indices):
            for index in indices:
                settled[index] = results[index]._replace(status="xfailed", message=mark.reason, printed="")
    return settled


def conclude(
    spec: Spec, cases: Sequence[Case], results: Sequence[CaseResult], causes: Sequence[Cause], *, complete: bool
) -> SpecResult:
    results = _with_kinds_of(causes, apply_xfail(spec, cases, results))
    faults = [*_faults_of_any_part(results), *(_faults_of_the_whole(spec, cases, results) if complete else ())]
    return SpecResult(
        spec.name,
        spec.path,
        spec.line,
        tuple(results),
        tuple(causes),
        own_status=faults[0][0] if faults else None,
        message="\n".join(message for _, message in faults),
        notes=tuple(dict.fromkeys(_notes(spec, results))),
        patterns=_patterns_run(spec, cases, results),
        seed=spec.variants[0].seed,
    )


def _xfail_cases(spec: Spec, cases: Sequence[Case], results: Sequence[CaseResult]) -> dict[Mark, list[int]]:
    found = defaultdict(list)
    for index, (case, result) in enumerate(zip(cases, results, strict=True)):
        variant = spec.variants[case.variant]
        if variant.xfail and result.status in _JUDGED:
            for mark in matching(variant.xfail, variant, case._replace(device=result.device)):
                found[mark].append(index)
    return found


def _with_kinds_of(causes: Sequence[Cause], results: list[CaseResult]) -> list[CaseResult]:
    """Only diagnosis can tell that wrong values came from an earlier call."""
    stateful = {case_id for cause in causes if cause.kind == "state" for case_id in cause.case_ids}
    return [result._replace(kind="state") if result.id in stateful else result for result in results]


def _faults_of_any_part(results: Sequence[CaseResult]) -> Iterator[tuple[Status, str]]:
    outside = [result for result in results if result.kind == "outside_domain"]
    if outside and all(result.status == "skipped" for result in results):
        yield "error", f"Nothing was tested: every case lies outside the op's domain. {outside[0].message}"


def _faults_of_the_whole(
    spec: Spec, cases: Sequence[Case], results: Sequence[CaseResult]
) -> Iterator[tuple[Status, str]]:
    for mark, indices in _xfail_cases(spec, cases, results).items():
        if mark.strict and all(results[index].status == "passed" for index in indices):
            yield (
                "failed",
                f"The xfail entry is stale: all {len(indices)} of its cases pass ({mark.reason}). Remove it, or set"
                " `strict: false` if the fault depends on the machine.",
            )
    if any(result.status == "failed" for result in results):
        return
    nonzero: defaultdict[tuple[int, str], set[str]] = defaultdict(set)
    refuted = nonzero.copy()
    for case, result in zip(cases, results, strict=True):
        if result.status == "passed" and result.nonzero:
            nonzero[case.variant, case.dtype] |= result.nonzero
            refuted[case.variant, case.dtype] |= result.refutes_zeros
    for (variant, dtype), outputs in nonzero.items():
        if blind := outputs - refuted[variant, dtype]:
            row = f" of the variant {name}" if (name := spec.variants[variant].name) else ""
            yield (
                "error",
                f"The tolerance tests nothing: all zeros in place of {min(blind)} would pass every {dtype} case{row}."
                " Tighten it, or give the op inputs with larger results.",
            )
            return


def _notes(spec: Spec, results: Sequence[CaseResult]) -> Iterator[str]:
    if waived := sorted({guard for variant in spec.variants for guard in variant.waived_guards}):
        yield f"guards waived: {', '.join(waived)}"
    refusals = Counter(result.message for result in results if result.kind == REFUSED_LAYOUT)
    if refusals:
        yield f"refused a layout in {refusals.total()} cases, which passed contiguous. {refusals.most_common(1)[0][0]}"
    for result in results:
        yield from result.notes


def _patterns_run(spec: Spec, cases: Sequence[Case], results: Sequence[CaseResult]) -> tuple[str, ...]:
    found: set[str] = set()
    for case, result in zip(cases, results, strict=True):
        if result.status in _JUDGED:
            found.update(case.patterns.values())
            if "normal" not in found and len(random_paths(Binding(spec.variants[case.variant], case))) > len(
                case.patterns
            ):
                found.add("normal")
    return tuple(pattern for pattern in PATTERNS if pattern in found)
