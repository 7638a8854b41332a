"""On Triton's interpreter a kernel gets the verdict that it would on a GPU, or none."""

from pathlib import Path

import pytest

from triton_kernels.test_interpreter import INTERPRETER, pytestmark  # noqa: F401


@pytest.fixture(scope="module")
def outcome(module_project):
    return module_project.tspec("run", Path(__file__).with_name("like_a_gpu.yaml"), "-j", "1", env=INTERPRETER)


@pytest.mark.parametrize("name", ["float_argument", "loop_index", "bfloat16"])
def test_a_correct_kernel_passes(outcome, name):
    assert outcome.spec(name)["status"] == "passed", outcome.output


def test_bfloat16_is_skipped_visibly(outcome):
    assert {(case["dtype"], case["kind"]) for case in outcome.cases("bfloat16", "skipped")} == {
        ("bfloat16", "unsupported")
    }
    assert {case["dtype"] for case in outcome.cases("bfloat16", "passed")} == {"float32"}


def test_a_maximum_loses_a_nan_and_so_does_the_saved_script(outcome, module_project):
    (repro,) = outcome.spec("maximum_drops_nan")["repros"]
    assert "a NaN vanished" in module_project.python(repro["script"], env=INTERPRETER).stderr


def test_a_guard_holds_in_bfloat16_too(outcome):
    assert "unwritten" in outcome.kinds("unwritten_bfloat16")
