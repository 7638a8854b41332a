"""Which worker gets a case, and when."""

import pytest

import tspec
from small_specs import OPS, spec
from tspec.engine.options import Options
from tspec.engine.placement import Placement, accelerator_index
from tspec.engine.selection import select
from tspec.engine.slot import Slot
from tspec.engine.spec_run import SpecRun
from tspec.spec.loading import load_specs

ALONE = """
def needs_to_be_alone(x):
    os.mkdir("busy")
    time.sleep(0.3)
    os.rmdir("busy")
    return x + x
"""


@pytest.mark.parametrize(
    ("device", "indices"),
    [
        ("cuda", [0, 1, None]),
        ("auto", [0, 1, None]),
        ("cuda:1", [None, 1, None]),
        ("cpu", [0, 0, 0]),
        ("xpu", [0, 0, 0]),  # nobody has it, so anybody can say so
    ],
)
def test_each_accelerator_has_one_worker(project, device, indices):
    project.write({"ops.py": OPS, "a.yaml": spec("right", device=device)})
    runs = [SpecRun(plan) for plan in select(load_specs([project.folder]), Options())]
    slots = [Slot(None, accelerators) for accelerators in (["cuda:0"], ["cuda:1"], [])]
    (placement := Placement()).learn(slots)
    assert [placement.choose(slot, runs) and accelerator_index(slot, device) for slot in slots] == indices


def test_cases_that_would_not_fit_in_memory_together_run_in_turn(project, monkeypatch):
    sizes = [2**21 + step for step in range(3)]
    project.write({"ops.py": OPS + ALONE, "a.yaml": spec("needs_to_be_alone", sizes)})
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr("tspec.engine.scheduler.memory_limit", lambda: 2**28)
    assert tspec.run("a.yaml", jobs=2).summary["passed"] == 3
