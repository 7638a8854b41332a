"""The promise itself: faulty kernels fail, correct ones pass, and what is saved shows the fault until it is mended."""

import json
import math
import os
import shutil
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
ZOO = os.getenv("TSPEC_ZOO", "zoo")  # or second_zoo, for which CI has no time
PAIRS = [path.stem for path in sorted((TESTS / ZOO).glob("*.yaml"))]

# A fork for each script is a fresh process for the kernel, without a second spent on importing torch.
RUN_SCRIPTS = """
import json, os, runpy, sys
import torch, torch.fx.experimental.symbolic_shapes

sys.modules["tspec"] = None
outcomes = {}
for script in sys.argv[1:]:
    read, write = os.pipe()
    if not os.fork():
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        try:
            runpy.run_path(script, run_name="__main__")
        except BaseException as error:
            os.write(write, type(error).__name__.encode())
        os._exit(0)
    os.close(write)
    outcomes[script] = os.read(read, 100).decode() or ("" if os.wait()[1] == 0 else "crash")
print(json.dumps(outcomes))
"""


@pytest.fixture(scope="module")
def run(module_project):
    shutil.copytree(TESTS / ZOO, module_project.folder / ZOO)
    return module_project.tspec("run", ZOO)


@pytest.fixture(scope="module")
def saved(module_project, run):
    """What each saved spec and script does from another folder, before and after its kernel is mended."""
    repros = {name: run.spec(f"{name}.bad")["repros"] for name in PAIRS}
    specs, scripts = (
        [str(module_project.folder / each[key]) for own in repros.values() for each in own]
        for key in ("spec", "script")
    )
    module_project.write({"elsewhere/run_scripts.py": RUN_SCRIPTS})

    def try_all():
        report = module_project.tspec("run", *specs, cwd="elsewhere").report
        raised = json.loads(module_project.python("run_scripts.py", *scripts, cwd="elsewhere").stdout)
        statuses = {Path(spec["path"]).stem: spec["status"] for spec in report["specs"]}
        return {Path(script).stem: (statuses[Path(script).stem], raised[script]) for script in scripts}

    faulty = try_all()
    for kernels in module_project.folder.glob("*zoo/[!_]*.py"):
        kernels.write_text(kernels.read_text() + "\nbad = good\n")
    return faulty, try_all()


@pytest.mark.parametrize("name", PAIRS)
def test_the_pair_is_told_apart_in_one_report(run, name):
    assert run.spec(f"{name}.good")["status"] == "passed", run.spec(f"{name}.good")["message"]
    assert run.spec(f"{name}.bad")["status"] == "failed"
    assert len(run.spec(f"{name}.bad")["repros"]) == 1


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.thorough
def test_what_is_saved_fails_until_the_kernel_is_mended(run, saved, name):
    faulty, mended = saved
    stem = Path(run.spec(f"{name}.bad")["repros"][0]["spec"]).stem
    status, raised = faulty[stem]
    assert status == "failed"
    assert raised == "AssertionError" or (raised and "exception" in run.kinds(f"{name}.bad"))
    assert mended[stem] == ("passed", "")


def test_three_in_four_saved_cases_are_tiny(run):
    sizes = [max(map(math.prod, run.spec(f"{name}.bad")["repros"][0]["shapes"].values())) for name in PAIRS]
    assert sum(size <= 256 for size in sizes) >= 0.75 * len(sizes)


def test_correct_implementations_raise_no_alarm(project):
    outcome = project.tspec("run", TESTS / "correct_kernels", "--shard", "1/10")
    assert outcome.status == 0, outcome.output
    assert sum(spec["status"] == "passed" for spec in outcome.report["specs"]) >= 70
