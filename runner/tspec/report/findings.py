"""What went wrong in a spec, as a few findings that every report shows in its own way."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tspec.check_list import KINDS
from tspec.report.escaping import one_line, printable, shell_command
from tspec.report.wording import count, cut_short
from tspec.results import CaseResult, Cause, Fault, SpecResult, Status

_WITHOUT_NUMBERS = str.maketrans("", "", "0123456789+-.,()[] ")


class Row(NamedTuple):
    """A labelled part of a finding. Its text is printable, and may have several lines."""

    label: str
    text: str
    is_command: bool = False


@dataclass(frozen=True)
class Finding:
    status: Status
    title: str
    message: str
    rows: tuple[Row, ...]
    case_ids: Sequence[str] = ()
    cause: Cause | None = None


def findings_of(spec: SpecResult, rerun_options: Sequence[str] = ()) -> list[Finding]:
    """The spec's own fault, then each cause, then the cases that no cause explains, grouped by what they say."""
    found = []
    if spec.own_status in ("failed", "error"):
        title = "the spec as a whole" if spec.cases else "the spec did not run"
        found.append(Finding(spec.own_status, title, spec.message, (Row("", printable(spec.message)),)))
    for cause in spec.causes:
        original = Row("original case", rerun_command(spec, cause.case_ids[0], rerun_options), is_command=True)
        title = f"{heading('failed', cause.kind)}, {_share(cause.case_ids, spec)}"
        rows = (*cause_rows(cause), original)
        found.append(Finding("failed", title, cause.smallest.message, rows, cause.case_ids, cause))
    explained = {case_id for cause in spec.causes for case_id in cause.case_ids}
    for group in alike(case for case in spec.cases if case.status in ("failed", "error") and case.id not in explained):
        first, ids = group[0], [case.id for case in group]
        title = f"{heading(first.status, first.kind)}, {_share(ids, spec)}"
        found.append(Finding(first.status, title, first.message, case_rows(spec, first, rerun_options), ids))
    return found


def alike(cases: Iterable[CaseResult]) -> list[list[CaseResult]]:
    """Groups the cases whose messages start with the same words, whatever their numbers. The largest comes first."""
    groups = defaultdict(list)
    for case in cases:
        words = case.message.partition("\n")[0]
        # The numbers in a reason that a user wrote, or in `cuda:1`, do not vary from case to case.
        if case.status != "xfailed" and case.kind not in ("marked", "no_device"):
            words = words.translate(_WITHOUT_NUMBERS)
        groups[case.status, case.kind, words].append(case)
    return sorted(groups.values(), key=len, reverse=True)


def heading(status: Status, kind: str) -> str:
    return "could not be judged" if status == "error" else KINDS.get(kind, one_line(kind))


def cause_rows(cause: Cause) -> tuple[Row, ...]:
    repro = cause.repro
    rows = [Row("smallest case", one_line(repro.call))] if repro else []
    if cause.needs:
        rows.append(Row("fails only when", one_line("; ".join(cause.needs))))
    rows += _result_rows(cause.smallest)
    if repro:
        commands = [("tspec", "run", _argument(repro.spec)), ("python", _argument(repro.script))]
        rows.append(Row("rerun", "\n".join(map(shell_command, commands)), is_command=True))
    return tuple(rows)


def case_rows(spec: SpecResult, case: CaseResult, rerun_options: Sequence[str]) -> tuple[Row, ...]:
    return (*_result_rows(case), Row("rerun", rerun_command(spec, case.id, rerun_options), is_command=True))


def rerun_command(spec: SpecResult, case_id: str, rerun_options: Sequence[str]) -> str:
    return shell_command(("tspec", "run", _argument(spec.path), "-k", case_id, *rerun_options))


def short_path(path: Path) -> str:
    """The path from the working folder, where it lies inside that."""
    return str(path).removeprefix(os.path.join(os.getcwd(), ""))


def _argument(path: Path) -> str:
    text = short_path(path)
    return f"./{text}" if text.startswith("-") else text


def _result_rows(case: CaseResult) -> list[Row]:
    rows = []
    for index, fault in enumerate(case.faults or [Fault(case.kind, case.message)]):
        rows += [("also" if index else "result", cut_short(fault.message, lines=30)), ("worst element", fault.worst)]
    rows.append(("printed", cut_short(case.printed, lines=10)))
    return [Row(label, printable(text)) for label, text in rows if text]


def _share(case_ids: Sequence[str], spec: SpecResult) -> str:
    return f"{len(case_ids):,} of {count(len(spec.cases), 'case')}"
