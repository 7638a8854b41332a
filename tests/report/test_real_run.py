"""One real run, of a kernel that forgets its last tile and of ops that misbehave, in every format."""

import json
import re
from importlib.resources import files

import jsonschema
import pytest
from junitparser import JUnitXml

OPS = r"""
    def double(x):
        return x * 2

    def twice(x):
        return x + x

    def forgets_the_tail(x):
        y = x * 2
        y[:, x.shape[1] // 16 * 16 :] = 0
        return y

    def shouts(x):
        print("\n::error::printed \x1b[31m")
        raise ValueError("</script>]]> \0\udc80 [red]\n::error::raised")
"""
SPEC = "name: {}\nop: ops.py:{}\nreference: ops.py:double\ndims: {{N: 16..40}}\ninputs: {{x: {{shape: [4, N]}}}}\n"
NAMES = {"right": "twice", "it's a tail": "forgets_the_tail", "loud": "shouts"}


@pytest.fixture(scope="module")
def outcome(module_project):
    specs = "---\n".join(SPEC.format(*pair) for pair in NAMES.items())
    module_project.write({"ops.py": OPS, "my specs.yaml": specs, "typo.yaml": "op: torch.abs\ndtyp: float32\n"})
    options = ("--seed", "5", "--cases", "8", "-v", "--junit", "out/report.xml", "--html", "out/report.html")
    return module_project.tspec("run", ".", *options, env={"GITHUB_ACTIONS": "true"})


def test_the_json_report_fits_its_schema(outcome):
    schema = json.loads(files("tspec.schemas").joinpath("report.schema.json").read_bytes())
    jsonschema.validate(outcome.report, schema)
    assert outcome.report["exit_status"] == outcome.status == 2
    assert outcome.report["seed"] == 5 and "torch" in outcome.report["versions"] and "cpu" in outcome.report["devices"]
    assert outcome.spec("right")["headroom"]["float32"]["allowance_used"] < 1


def test_junit_agrees_with_json(outcome, module_project):
    xml, summary = JUnitXml.fromfile(str(module_project.folder / "out/report.xml")), outcome.report["summary"]
    assert (xml.tests, xml.failures, xml.errors) == (sum(summary.values()), summary["failed"], 1)


def test_only_the_specs_lines_are_annotated(outcome):
    commands = [line.partition(",title")[0] for line in outcome.output.splitlines() if line.lstrip().startswith("::")]
    assert [command.partition(",")[2] for command in commands] == ["line=7", "line=13", "line=1"]
    assert "\x1b" not in outcome.output and r"printed \x1b[31m" in outcome.stdout


def test_the_printed_command_reruns_that_case(outcome, module_project):
    command = re.search(r"^  original case +(.*tail.*)", outcome.stdout, re.MULTILINE)[1]
    rerun = module_project.run("sh", "-c", f"{command} --json rerun.json")
    (spec,) = [
        spec for spec in json.loads((module_project.folder / "rerun.json").read_bytes())["specs"] if spec["cases"]
    ]
    first = outcome.cases("it's a tail", "failed")[0]
    assert rerun.status == 1
    assert [(case["id"], case["message"]) for case in spec["cases"]] == [(first["id"], first["message"])]


def test_the_map_shows_the_forgotten_tile(outcome, module_project):
    page = (module_project.folder / "out/report.html").read_text(encoding="utf-8")
    width, shares = re.search(r'<canvas width="(\d+)"[^>]*data-shares="(\w+)"', page).groups()
    wrong = {cell % int(width) for cell, share in enumerate(bytes.fromhex(shares)) if share}
    assert wrong == set(range(int(width) // 16 * 16, int(width)))
    assert page.count("</script>") == 2
