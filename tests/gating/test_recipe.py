"""The manual's sharded CI job with a baseline, on a backend that gets worse; and `merge` and `diff` of its reports."""

import json
import re
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest

from small_specs import OPS, spec, verdicts

PAGE = (Path(__file__).parents[2] / "docs/baselines.md").read_text()
RECIPE = dict(re.findall(r"^# (Once|In each|Then)\b.*\n(tspec .*)", PAGE, re.MULTILINE))
BACKEND = """
import os
from tspec.backends.errors import Unsupported

def wrap(op):
    def run(x):
        if os.getenv("WORSE") and op.__name__ == "double":
            raise Unsupported("dropped")
        return op(x) + bool(os.getenv("WORSE") and op.__name__ == "right" and len(x) == 2)
    return run
"""
DEFAULTS = '[tool.tspec]\nbackend = "chip.py:wrap"\njobs = 1\n'


@pytest.fixture(scope="module")
def repo(module_project):
    module_project.write(
        {
            "pyproject.toml": DEFAULTS,
            "chip.py": BACKEND,
            "specs/ops.py": OPS,
            "specs/known.yaml": spec("wrong_from_3", "1..40", cases=12),
            "specs/breaks.yaml": spec("right"),
            "specs/dropped.yaml": spec("double"),
            "specs/stale.yaml": spec("wrong_from_3", [1, 2], xfail={"reason": "long mended"}),
        }
    )
    first = module_project.run("sh", "-c", f"{RECIPE['Once']} --json old.json")
    assert first.status == 0, first.output
    return module_project


@pytest.fixture(scope="module")
def merged(repo):
    for shard in "12":
        job = repo.run("sh", "-c", RECIPE["In each"], env={"SHARD": shard, "SHARDS": "2", "WORSE": "1"})
        assert job.status == 1, job.output
    outcome = repo.run("sh", "-c", f"{RECIPE['Then']} --json new.json")
    outcome.report = json.loads((repo.folder / "new.json").read_bytes())
    return outcome


def test_another_seed_and_budget_raise_no_alarm_and_shrink_nothing(repo):
    outcome = repo.tspec("run", "specs", "--baseline", "baseline.json", "--seed", "7", "--cases", "30")
    assert (outcome.status, outcome.stdout.splitlines()[-1]) == (0, "0 new, 0 mended, 2 known, 0 lost")
    assert "KNOWN known:" in outcome.stdout and not outcome.spec("known")["causes"]
    assert outcome.report["defaults"]["backend"] == "chip.py:wrap" and "pyproject.toml" in outcome.stdout


def test_the_merged_shards_fail_for_what_is_worse(repo, merged):
    assert (merged.status, merged.stdout.splitlines()[-1]) == (1, "1 new, 0 mended, 2 known, 1 lost")
    assert verdicts(merged.report).keys() == verdicts(json.loads((repo.folder / "old.json").read_bytes())).keys()
    assert [len(merged.spec(name)["repros"]) for name in ("breaks", "known")] == [1, 0]
    jsonschema.validate(merged.report, json.loads(files("tspec.schemas").joinpath("report.schema.json").read_bytes()))
    assert '<span class="badge new">' in (repo.folder / "report.html").read_text()
    assert 'failures="5"' in (repo.folder / "report.xml").read_text()


@pytest.mark.parametrize(
    ("reports", "words"),
    [
        ("reports/1.json", "missing shard 2/2"),
        ("reports/1.json reports/2.json reports/1.json", "Shard 1/2 is repeated"),
        ("old.json old.json", "A report is repeated"),
        ("baseline.json", "is not a report"),
        ("chip.py", "not JSON"),
        ("gone.json", "Cannot read"),
        ("old.json --json old.json", "is read by this command"),
        ("--json reports/1.json reports/2.json", "is a shard's report"),
    ],
)
def test_a_merge_that_cannot_be_trusted_exits_with_2(repo, merged, reports, words):
    outcome = repo.tspec("merge", *reports.split())
    assert outcome.status == 2 and words in outcome.output and "Traceback" not in outcome.output


def test_specs_that_were_only_validated_do_not_pass_the_gate(repo):
    assert repo.run("tspec", "validate", "specs", "--json", "valid.json").status == 0
    outcome = repo.tspec("merge", "valid.json")
    assert outcome.status == 2 and "runs no case" in outcome.output


def test_diff_says_what_changed_and_fails_only_if_it_is_worse(repo, merged):
    worse, better = repo.tspec("diff", "old.json", "new.json"), repo.tspec("diff", "new.json", "old.json")
    assert (worse.status, worse.stdout.splitlines()) == (
        1,
        [
            "dropped: lost in float32 cpu chip.py:wrap: unsupported by the backend, 4 cases",
            "breaks: new in float32 cpu chip.py:wrap: wrong values, 1 case",
            "1 new, 0 mended, 2 known, 1 lost",
        ],
    )
    assert (better.status, better.stdout.splitlines()[-1]) == (0, "0 new, 1 mended, 2 known, 0 lost, 1 gained")


def test_pytest_gates_in_the_same_way(repo):
    outcome = repo.run("pytest", "specs", "--tspec-baseline", "baseline.json", env={"WORSE": "1"})
    assert outcome.status == 1 and "5 failed" in outcome.output
    assert "tspec baseline: 1 new, 0 mended, 2 known, 1 lost" in outcome.output


def test_pytest_and_python_write_the_same_baseline(repo):
    code = "import tspec; assert tspec.run('specs', baseline='python.json', update_baseline=True).ok"
    assert repo.python("-c", code).status == 0
    assert repo.run("pytest", "specs", "--tspec-baseline=pytest.json", "--tspec-update-baseline").status == 0
    assert len({(repo.folder / f"{name}.json").read_text() for name in ("baseline", "python", "pytest")}) == 1


def test_a_small_budget_shows_that_all_support_is_lost(project):
    chip = """
import os

def wrap(op):
    def run(x):
        if os.getenv("WORSE") or len(x) % 10 == 0:
            raise NotImplementedError
        return op(x)
    return run
"""
    project.write({"pyproject.toml": DEFAULTS, "chip.py": chip, "ops.py": OPS, "a.yaml": spec("right", "1..99")})
    gate = ("run", "a.yaml", "--baseline", "baseline.json")
    assert project.run("tspec", *gate, "--cases", "200", "--update-baseline").status == 0
    assert project.run("tspec", *gate, "--cases", "16", "--seed", "1").status == 0
    lost = project.run("tspec", *gate, "--cases", "16", "--seed", "1", env={"WORSE": "1"})
    assert lost.status == 1 and "lost in float32 cpu chip.py:wrap: unsupported" in lost.output
