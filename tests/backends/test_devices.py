"""Specs on real torch devices other than the CPU."""

from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def outcome(module_project):
    return module_project.tspec("run", HERE / "devices.yaml")


@pytest.mark.parametrize(("name", "device"), [("right", "toy"), ("module", "toy"), ("lazy_right", "lazy")])
def test_a_correct_op_passes_on_data_that_is_on_the_device(outcome, name, device):
    assert {(case["status"], case["device"]) for case in outcome.cases(name)} == {("passed", device)}


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("wrong", "values"),
        ("lazy_wrong", "values"),
        ("wrong_device", "device"),
        ("changed_input", "changed_input"),
        ("wrote_outside", "wrote_outside"),
        ("unwritten", "unwritten"),
    ],
)
def test_a_fault_shows_on_the_device(outcome, name, kind):
    assert outcome.kinds(name) == {kind}


def test_the_script_runs_on_the_device(outcome, module_project):
    rerun = module_project.python(outcome.spec("wrong_device")["repros"][0]["script"])
    assert "AssertionError" in rerun.stderr, rerun.stderr


def test_a_cpu_runtime_does_not_pass_for_another_device(outcome):
    assert {(case["status"], case["kind"]) for case in outcome.cases("exported")} == {("skipped", "unsupported")}
