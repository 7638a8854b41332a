import json

import pytest

import tspec
from small_specs import OPS, spec

# No `if __name__ == "__main__"`, and torch's threads have run before the workers start.
SCRIPT = """
import pathlib, sys, tspec
assert "torch" not in sys.modules
print("started")
first = tspec.run("mine.yaml", "crash.yaml", json="out/first.json")
assert "torch" not in sys.modules

import torch
torch.ones(2000, 2000).exp().sum()
pathlib.Path("package/kernel.py").write_text("def op(x):\\n    return x * 3 + 1\\n")
second = tspec.run(pathlib.Path("mine.yaml"), seed=3, dtype="fp32")
print([spec.status for spec in first.specs], first.ok, second.ok, second.seed)
"""


def test_run_from_an_unguarded_script_twice_with_an_edit_between(project):
    project.write(
        {
            "ops.py": OPS,
            "package/__init__.py": "",
            "package/kernel.py": "def op(x):\n    return x + x\n",
            "mine.yaml": spec("", [2]).replace("'ops.py:'", "package.kernel:op"),
            "crash.yaml": spec("segfaults"),
            "scripts/main.py": SCRIPT,
        }
    )
    outcome = project.python("scripts/main.py")
    assert outcome.output == "started\n['passed', 'failed'] False False 3\n"
    assert json.loads((project.folder / "out/first.json").read_text())["summary"]["failed"] == 1


def test_a_bad_option_is_a_value_error():
    with pytest.raises(ValueError, match="I/N"):
        tspec.run("specs", shard="0/2")


def test_every_public_name_resolves():
    assert all(getattr(tspec, name) for name in tspec.__all__)
    assert not hasattr(tspec, "nonsense")


def test_an_unknown_option_is_a_type_error():
    with pytest.raises(TypeError, match="sede"):
        tspec.run("specs", sede=3)
