"""One run of `tspec bench`. No figure is held to a time; what is called, and on what, is."""

import json
from importlib.resources import files

import jsonschema
import pytest

from small_specs import OPS, spec
from tspec.report.formats.json import render
from tspec.report.reading import read_report

MORE_OPS = """
def wasteful(x):
    first = x + 0
    return first + x

def in_place(x):
    return x.mul_(2)

def wrong_on_threads(x):
    return x * (2 if torch.get_num_threads() == 1 else 3)

class Plain(torch.nn.Linear):
    def forward(self, x):
        return x @ self.weight.T + self.bias
"""
LINEAR = """
op: torch.nn.Linear
init: {in_features: 8, out_features: 4}
reference: ops.py:Plain
inputs: {x: {shape: [3, 8]}}
grad: true
cases: 2
"""
SIZES = {"dims": {"B": [2, 8], "N": "1..1000"}, "inputs": {"x": {"shape": ["B", "N"]}}, "cases": 8}


@pytest.fixture(scope="module")
def outcome(module_project):
    module_project.write(
        {
            "ops.py": OPS + MORE_OPS,
            "sizes.yaml": spec("wasteful", **SIZES, layout=["strided", "contiguous"]),
            "wrong.yaml": spec("wrong_from_3"),
            "threads.yaml": spec("wrong_on_threads", [4]),
            "known.yaml": spec("wrong_from_3", [2, 3], xfail={"when": "N == 3", "reason": "known"}),
            "in_place.yaml": spec("in_place", inputs={"x": {"shape": [4], "role": "inout"}}, dims={}, grad=True),
            "linear.yaml": LINEAR,
        }
    )
    found = module_project.tspec("bench", ".", "-j", "1", "--json", "report.json", "--html", "report.html")
    found.report = json.loads((module_project.folder / "report.json").read_bytes())
    return found


def test_listed_sizes_are_timed_with_ranges_at_their_largest(outcome):
    timings = outcome.spec("sizes")["timings"]
    assert [timing["case"] for timing in timings] == [f"sizes[float32-cpu-B:{size}-N:1000]" for size in (2, 8)]
    for timing, size in zip(timings, (8000, 32000), strict=True):
        assert timing["speedup"] == pytest.approx(timing["reference_seconds"] / timing["seconds"])
        assert timing["bytes"] == timing["peak_bytes"] == 2 * size
        assert size <= timing["reference_peak_bytes"] < size + 100


def test_a_wrong_op_is_never_timed(outcome):
    assert outcome.status == 1 and "timings" not in outcome.spec("wrong")
    assert [timing["case"] for timing in outcome.spec("known")["timings"]] == ["known[float32-cpu-N:2]"]


def test_the_op_is_checked_and_timed_on_the_threads_that_a_user_has(outcome, module_project):
    threads = int(module_project.python("-c", "import torch; print(torch.get_num_threads())").stdout)
    assert outcome.spec("sizes")["timings"][0]["threads"] == threads
    assert ("timings" in outcome.spec("threads")) == (threads == 1)


@pytest.mark.parametrize("name", ["in_place", "linear"])
def test_gradients_are_timed_too(outcome, name):
    forward, both = outcome.spec(name)["timings"]
    assert (forward["passes"], both["passes"]) == ("forward", "forward+backward")
    assert both["bytes"] > forward["bytes"] and both["reference_seconds"]


def test_the_reports_hold_the_timings(outcome, module_project):
    jsonschema.validate(outcome.report, json.loads(files("tspec.schemas").joinpath("report.schema.json").read_bytes()))
    assert json.loads(render(read_report(module_project.folder / "report.json"))) == outcome.report
    assert "speed-up" in outcome.stdout and "[float32-cpu-B:8-N:1000]" in outcome.stdout
    assert (module_project.folder / "report.html").read_text().count("<circle") == 2 * 7
