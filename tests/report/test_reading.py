import json
from dataclasses import replace
from pathlib import Path

import pytest

from report import samples
from tspec.report.formats import html, junit
from tspec.report.formats.json import render
from tspec.report.reading import read_report
from tspec.results import CaseResult, Location, Part, Report, Search

OLD = Path(__file__).with_name("report_0_1_0.json")  # written by that release


def located():
    metrics = {"l1": 1.0, "mse": 0.5, "snr_db": float("inf")}
    part = Part(1, "aten.exp", "mlp", CaseResult("", "failed", "", "", "", "values", "off", metrics=metrics))
    location = Location(
        "a[0]", "found it", (Search("each op", (part,)),), "op", part, samples.failing().causes[0].repro
    )
    return Report((replace(samples.failing(), locations=(location,)),))


@pytest.mark.parametrize(
    "report",
    [
        samples.mixed(),
        samples.with_two_faults(),
        samples.audited(),
        located(),
        Report(()),
        Report((samples.passing(),), problems=("no cuda",), interrupted=True),
    ],
)
def test_a_report_that_is_read_back_gives_the_same_files(report, tmp_path):
    (tmp_path / "report.json").write_text(render(report))
    again = read_report(tmp_path / "report.json")
    for form in (render, junit.render, html.render):
        assert form(again) == form(report)


def holds(new, old):
    """Whether everything in `old` is in `new`, which may have more fields."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


def test_a_variant_of_0_1_0_may_be_named_after_its_dtype(tmp_path):
    (path := tmp_path / "old.json").write_text(OLD.read_text().replace("[float32-", "[float32-float32-"))
    assert "float32" in {case.variant for spec in read_report(path).specs for case in spec.cases}


def test_a_report_of_0_1_0_opens_whole():
    report = read_report(OLD)
    assert holds(json.loads(render(report)), json.loads(OLD.read_bytes()))
    assert {spec.name: spec.own_status for spec in report.specs if spec.own_status} == {
        "invalid": "error",
        "stale": "failed",
    }
