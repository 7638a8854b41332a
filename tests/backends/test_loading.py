"""Backends that are absent, and those that users bring."""

from pathlib import Path

import pytest

SPEC = (
    "{op: torch.add, inputs: {x: {shape: [3]}, y: {shape: [3]}}, kwargs: {alpha: 2}, cases: 8, name: %s, backend: %s}"
)
BACKENDS = """
    import os

    import torch


    def same(op):
        return op


    def off_by_one(op):
        return lambda *args, **kwargs: op(*args, **kwargs) + 1


    def traced(op, example_inputs):
        with open("exports.txt", "a") as log:
            print(os.getpid(), file=log)
        return torch.jit.trace(op, example_inputs)


    def stuck_on_its_examples(op, example_inputs):
        return lambda x, y: op(x, y.abs())


    def declines(op):
        raise NotImplementedError("no adders on this chip")


    def broken(op):
        raise KeyError("lost")


    def forgets_to_return(op):
        pass
"""
# Python takes a module that is None for one that is not installed.
HIDE_RUNTIMES = "import sys; sys.modules.update(onnxruntime=None, executorch=None)"
WATCH_IMPORT = """
    import os
    import sys


    def watch(event, details):
        if event == "import" and details[0].startswith("onnxruntime."):
            with open("telemetry.txt", "a") as log:
                print(os.environ["ORT_DISABLE_TELEMETRY"], file=log)


    sys.addaudithook(watch)
"""


@pytest.fixture(scope="module")
def outcome(module_project):
    own = ["same", "off_by_one", "traced", "stuck_on_its_examples", "declines", "broken", "forgets_to_return"]
    others = ["registered", "uninstalled", "onnxruntime", "executorch", "xnnpack", "compile"]
    specs = [SPEC % (name, f"'mine.py:{name}'") for name in own] + [SPEC % (name, name) for name in others]
    module_project.write(
        {
            "specs/mine.py": BACKENDS,
            "specs/all.yaml": "\n---\n".join(specs),
            "site/sitecustomize.py": HIDE_RUNTIMES,
            "site/chip.py": BACKENDS,
            "site/chip-1.0.dist-info/METADATA": "Name: chip\nVersion: 1.0\n",
            "site/chip-1.0.dist-info/entry_points.txt": """
                [tspec.backends]
                registered = chip:off_by_one
                uninstalled = chip_driver:lower
            """,
        }
    )
    return module_project.tspec("run", "specs", env={"PYTHONPATH": "site", "CXX": "no-such-compiler"})


@pytest.mark.parametrize("name", ["same", "traced"])
def test_a_users_correct_backend_passes(outcome, name):
    assert {case["status"] for case in outcome.cases(name)} == {"passed"}


def test_a_backend_with_examples_is_called_once_for_a_signature(outcome, module_project):
    workers = (module_project.folder / "exports.txt").read_text().split()
    assert len(workers) == len(set(workers)) < len(outcome.cases("traced"))


@pytest.mark.parametrize("name", ["off_by_one", "stuck_on_its_examples", "registered"])
def test_a_users_wrong_backend_fails_in_the_script_too(outcome, module_project, name):
    assert outcome.kinds(name) == {"values"}
    script = outcome.spec(name)["repros"][0]["script"]
    rerun = module_project.python(Path(__file__).with_name("without_tspec.py"), script, env={"PYTHONPATH": "site"})
    assert "wrong values" in rerun.stderr.rpartition("AssertionError")[2], rerun.stderr


@pytest.mark.parametrize(
    ("name", "status", "kind", "message"),
    [
        ("declines", "skipped", "unsupported", "no adders on this chip"),
        ("broken", "failed", "exception", "KeyError: 'lost'"),
        ("forgets_to_return", "failed", "exception", "returned NoneType, not a callable"),
        ("uninstalled", "skipped", "no_backend", "No module named 'chip_driver'"),
        ("onnxruntime", "skipped", "no_backend", 'pip install "torch-tspec[onnxruntime]"'),
        ("executorch", "skipped", "no_backend", 'pip install "torch-tspec[executorch]"'),
        ("xnnpack", "skipped", "no_backend", 'pip install "torch-tspec[xnnpack]"'),
        ("compile", "skipped", "no_backend", "needs a C++ compiler"),
    ],
)
def test_a_backend_that_cannot_run_says_why(outcome, name, status, kind, message):
    cases = outcome.cases(name)
    assert {(case["status"], case["kind"]) for case in cases} == {(status, kind)}
    assert all(message in case["message"] for case in cases)


def test_an_absent_backend_is_an_error_where_the_call_named_it(project):
    project.write({"add.yaml": SPEC % ("add", "eager"), "site/sitecustomize.py": HIDE_RUNTIMES})
    outcome = project.tspec("run", "add.yaml", "--backend", "eager,executorch", env={"PYTHONPATH": "site"})
    assert outcome.status == 2
    assert 'pip install "torch-tspec[executorch]"' in outcome.stdout


def test_an_unknown_name_lists_the_backends(project):
    project.write({"add.yaml": SPEC % ("add", "eager")})
    outcome = project.tspec("run", "add.yaml", "--backend", "unheard_of")
    assert outcome.status == 2
    assert "`eager`, `compile`, `onnxruntime`, `executorch`, `xnnpack`" in outcome.output


def test_telemetry_is_off_before_onnxruntime_is_imported(project):
    spec = SPEC % ("add", "eager, import: onnxruntime")  # as a user's file may, before any backend does
    project.write({"add.yaml": spec, "site/sitecustomize.py": WATCH_IMPORT})
    outcome = project.tspec("run", "add.yaml", env={"PYTHONPATH": "site", "ORT_DISABLE_TELEMETRY": "0"})
    assert outcome.status == 0
    assert set((project.folder / "telemetry.txt").read_text().split()) == {"1"}


def test_executorch_is_absent_on_a_torch_that_it_does_not_fit(project):
    old = "import torch\ntorch.__version__ = type(torch.__version__)('2.11.0')"
    project.write({"add.yaml": SPEC % ("add", "executorch, import: old_torch.py"), "old_torch.py": old})
    cases = project.tspec("run", "add.yaml").cases("add")
    assert {case["kind"] for case in cases} == {"no_backend"}
    assert "fails correct ops on torch 2.11.0" in cases[0]["message"]
