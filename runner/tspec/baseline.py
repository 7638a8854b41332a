"""A baseline's file: JSON with one sorted line for each outcome of each group, so that a change is easy to review."""

import fcntl
import json
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

from tspec.engine.comparing import UNTESTED, Count, Record, record_of
from tspec.engine.errors import CallError
from tspec.files import read_json, write_whole
from tspec.report.escaping import json_text
from tspec.report.wording import rounded_up
from tspec.results import WHOLE_SPEC, Group, Report

_KEY, _VERSION = "tspec_baseline", 1
_COLUMNS = ("spec", *Group._fields, "outcome", *Count._fields)


def read_baseline(path: Path, *, may_be_new: bool = False) -> dict[str, Record]:
    """The record of each spec, by name."""
    if may_be_new and (not os.path.exists(path) or (path.is_file() and not path.stat().st_size)):
        return {}
    if not os.path.exists(path):
        raise CallError(f"There is no baseline {path}. Add --update-baseline to write it.")
    found = read_json(path, "baseline")
    if not isinstance(found, dict) or _KEY not in found or not isinstance(found.get("rows"), list):
        raise CallError(f"{path} is not a baseline. Name a file that --update-baseline wrote, or a new one.")
    if found[_KEY] != _VERSION:
        raise CallError(f"The baseline {path} is of a format that this tspec does not know. Upgrade tspec.")
    records: defaultdict[str, defaultdict[Group, dict[str, Count]]] = defaultdict(lambda: defaultdict(dict))
    for row in found["rows"]:
        match row:
            case [str(spec), str(), str(), str(), str(), str(outcome), int(cases), error, int() | None as seed] if (
                cases > 0 and (error in (None, "inf") or (isinstance(error, int | float) and 0 <= error < 1e308))
            ):
                outcomes = records[spec][Group(*row[1:5])]
                if outcome in outcomes:
                    raise CallError(f"The baseline {path} has two rows for {json.dumps(row[:6])}. Remove one.")
                outcomes[outcome] = Count(cases, None if error is None else float(error), seed)
            case _:
                raise CallError(
                    f"The baseline {path} is damaged at the row {json.dumps(row)[:200]}. A row has the texts "
                    f'{", ".join(_COLUMNS[:6])}, then a count of cases, an error (a number, "inf" or null) and a seed.'
                )
    return {name: dict(record) for name, record in records.items()}


def update_baseline(path: Path, report: Report) -> None:
    """A group that ran whole replaces its rows. One that ran in part only adds to them, and the rest stay."""
    folder = os.open(os.path.dirname(os.path.realpath(path)), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)  # shards, or pytest's workers, may update one file at once
        records = read_baseline(path, may_be_new=True)
        for spec in report.specs:
            record = records[spec.name] = dict(records.get(spec.name, {}))
            for group, outcomes in record_of(spec).items():
                found = {outcome: count for outcome, count in outcomes.items() if outcome not in UNTESTED}
                if report.shard or group in spec.partial or len(found) < len(outcomes):
                    found |= {name: _wider(old, found.get(name, old)) for name, old in record.get(group, {}).items()}
                record[group] = found
        write_whole(path, _text(records))
    finally:
        os.close(folder)


def _wider(old: Count, new: Count) -> Count:
    errors = [error for error in (old.error, new.error) if error is not None]
    return Count(max(old.cases, new.cases), max(errors, default=None), old.seed if old.seed == new.seed else None)


def _text(records: dict[str, Record]) -> str:
    rows: list[list[Any]] = sorted(
        [spec, *group, outcome, cases, error and ("inf" if error > 1e307 else rounded_up(error)), seed]
        for spec, record in records.items()
        for group, outcomes in record.items()
        for outcome, (cases, error, seed) in outcomes.items()
        if (group, outcome) != (WHOLE_SPEC, "passed")
    )
    lines = ",\n".join(map(json_text, rows))
    return f'{{"{_KEY}": {_VERSION}, "columns": {json.dumps(_COLUMNS)}, "rows": [\n{lines}\n]}}\n'
