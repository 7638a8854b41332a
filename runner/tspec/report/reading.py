"""Reads a JSON report back into a `Report`."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from tspec.report.summary import run_faults
from tspec.results import (
    CaseResult,
    Cause,
    ErrorMap,
    Fault,
    Headroom,
    Location,
    Part,
    Report,
    Repro,
    Search,
    SpecResult,
)

Entry = dict[str, Any]

# The reports of 0.1.0 have no `own_status`. These are the faults of a whole spec that it knew, by their first words.
_OWN_IN_0_1 = {"The xfail entry": "failed", "Nothing was tested:": "error", "The tolerance tests": "error"}


def read_report(path: Path) -> Report:
    found = json.loads(path.read_bytes())
    specs, options = tuple(map(_spec, found["specs"])), tuple(found.get("rerun_options", ()))
    report = Report(specs, found["seconds"], found["versions"], found["devices"], options, (), found["interrupted"])
    implied = run_faults(report)  # `problems` also lists what follows from the other fields
    return replace(report, problems=tuple(problem for problem in found["problems"] if problem not in implied))


def _spec(found: Entry) -> SpecResult:
    cases = list(map(_case, found["cases"]))
    for dtype, worst in found["headroom"].items():  # the file has only the worst of each dtype, so one case takes it
        index = next(index for index, case in enumerate(cases) if case.dtype == dtype and case.status != "xfailed")
        figures = (worst[name] for name in ("ulps", "allowance_used", "rtol"))
        cases[index] = cases[index]._replace(headroom=Headroom(*map(_figure, figures)))
    in_0_1 = _OWN_IN_0_1.get(" ".join(found["message"].split()[:3])) if cases else found["status"]
    own_status = found.get("own_status", in_0_1)
    return SpecResult(
        found["name"],
        Path(found["path"]),
        found["line"],
        tuple(cases),
        tuple(map(_cause, found["causes"])),
        own_status,
        found["message"] if own_status else "",
        tuple(found["notes"]),
        tuple(found["patterns"]),
        found.get("seed"),
        tuple(map(_location, found.get("locations", ()))),
    )


def _case(found: Entry) -> CaseResult:
    """Also for a cause or a part, which have only some of a case's fields."""
    texts = {name: found.get(name, "") for name in ("id", "dtype", "device", "backend", "kind", "message", "printed")}
    faults = tuple(Fault(**fault) for fault in found.get("faults", ()))
    return CaseResult(faults=faults, status=found.get("status", "failed"), seconds=found.get("seconds", 0.0), **texts)


def _cause(found: Entry) -> Cause:
    if drawn := found.get("error_map"):
        rows = tuple(map(bytes.fromhex, drawn["rows"]))
        drawn = ErrorMap(drawn["output"], tuple(drawn["shape"]), tuple(drawn["cell"]), rows)
    ids, needs = tuple(found["case_ids"]), tuple(found["needs"])
    return Cause(found["kind"], ids, _case(found), needs, _repro(found["repro"]), drawn)


def _repro(found: Entry | None) -> Repro | None:
    if not found:
        return None
    shapes = {name: tuple(shape) for name, shape in found["shapes"].items()}
    return Repro(Path(found["spec"]), Path(found["script"]), shapes, found["call"], found.get("text", ""))


def _location(found: Entry) -> Location:
    searches = tuple(Search(each["title"], tuple(map(_part, each["parts"]))) for each in found["searches"])
    culprit = found["culprit"] and _part(found["culprit"])
    return Location(found["case_id"], found["message"], searches, found["found"], culprit, _repro(found["repro"]))


def _part(found: Entry) -> Part:
    metrics = {key: _figure(figure) for key, figure in found.items() if key in ("l1", "mse", "snr_db")}
    return Part(found["number"], found["op"], found["module"], _case(found)._replace(metrics=metrics or None))


def _figure(found: float | None) -> float:
    return math.inf if found is None else found
