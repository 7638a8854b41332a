"""`tspec run --sanitize`, with a mock of compute-sanitizer and the toy device. `tests/gpu/` has the real ones."""

import os
import re
import sys
from pathlib import Path

import pytest
import torch

from small_specs import OPS, spec
from tspec.checks._sanitizer_log import first_invalid_access, is_clean
from tspec.checks.sanitizer import drop_margins
from tspec.saving.script_helpers import place

HERE = Path(__file__).parent
TOY = {"import": str(HERE.parent / "backends/toy_device.py"), "device": "toy"}
UNMASKED = """
def unmasked(x):
    is_visible = os.getenv("PYTORCH_NO_CUDA_MEMORY_CACHING") and x.untyped_storage().nbytes() == x.nbytes
    if is_visible and len(x) % 4 and "MENDED" not in os.environ:
        line = sys._getframe().f_lineno  # the load without a mask
        record = ["Invalid __global__ read of size 4 bytes", f"    at unmasked+0x130 in {__file__}:{line}"]
        record += ["    by thread (3,0,0) in block (0,0,0)", "    Access to 0x7f00c is out of bounds", ""]
        pathlib.Path(os.environ["MOCK_RECORDS"]).write_text("\\n".join(record))
        torch.toy.fault("unspecified launch failure")
    return x + x
"""


def log_of(*lines):
    return "".join(f"========= {line}\n" for line in ("COMPUTE-SANITIZER", *lines))


@pytest.fixture(scope="module")
def path(module_project):
    program = module_project.folder / "bin/compute-sanitizer"
    specs = {
        "right": spec("right", [2, 8, 64, 65], **TOY, grad=True),
        "unmasked": spec("unmasked", [3], **TOY),
        "wrong": spec("wrong_from_3", [3], **TOY),
        "on_cpu": spec("right", [3]),
    }
    module_project.write({f"{name}.yaml": text for name, text in specs.items()} | {"ops.py": OPS + UNMASKED})
    module_project.write({program: f"#!{sys.executable}\n{(HERE / 'mock_sanitizer.py').read_text()}"})
    program.chmod(0o755)
    return {"PATH": os.pathsep.join([str(program.parent), str(Path(sys.executable).parent)])}


@pytest.fixture(scope="module")
def outcome(module_project, path):
    return module_project.tspec("run", ".", "--sanitize", env=path)


def test_a_few_cases_of_a_right_op_are_sanitized(outcome):
    assert re.search("PASSED right: 4 cases;.* 2 under compute-sanitizer", outcome.stdout)
    assert re.search("PASSED on_cpu: 1 case;.* none under compute-sanitizer", outcome.stdout)


def test_an_invalid_read_is_reported_with_its_line(outcome):
    (case,) = outcome.cases("unmasked", "failed")
    assert (outcome.status, case["kind"]) == (1, "invalid_access")
    assert "Invalid __global__ read" in case["message"] and "# the load without a mask" in case["message"]
    assert re.search(r"tspec run .tspec/unmasked-\w+.yaml --sanitize\n", outcome.stdout)


def test_another_fault_is_reported_as_without_the_option(outcome):
    assert outcome.kinds("wrong") == {"values"}
    assert re.search(r"tspec run .tspec/wrong-\w+.yaml\n", outcome.stdout)


def test_the_script_starts_the_sanitizer_itself(outcome, module_project, path):
    script = outcome.spec("unmasked")["repros"][0]["script"]
    faulty, mended = (module_project.python(script, env=path | env) for env in ({}, {"MENDED": "1"}))
    assert faulty.status == 1 and "Invalid __global__ read" in faulty.stdout
    assert mended.status == 0 and "ERROR SUMMARY: 0 errors" in mended.stdout


@pytest.mark.parametrize(
    ("failure", "words"), [("no_driver", "before first instrumented"), ("runs_nothing", "status 0")]
)
def test_a_sanitizer_that_checked_nothing_is_an_error(module_project, path, failure, words):
    outcome = module_project.tspec("run", "unmasked.yaml", "--sanitize", env=path | {"MOCK_FAILURE": failure})
    (case,) = outcome.cases("unmasked", "error")
    assert outcome.status == 2 and "compute-sanitizer did not check" in case["message"] and words in case["message"]


def test_a_run_without_a_case_for_the_sanitizer_is_an_error(module_project, path):
    outcome = module_project.tspec("run", "on_cpu.yaml", "--sanitize", env=path)
    assert outcome.status == 2 and "no case ran on a CUDA device" in outcome.output


def test_a_missing_sanitizer_is_an_error(module_project, path):
    outcome = module_project.tspec("run", "right.yaml", "--sanitize", env={"PATH": str(Path(sys.executable).parent)})
    assert outcome.status == 2 and "needs compute-sanitizer on the PATH" in outcome.stderr


@pytest.mark.parametrize("place", ["scale+0xec0 in {}:2", "0xda0 in {}:2:scale", "scale(float *, int):0x160 in {}:2"])
def test_each_release_names_the_line_in_its_own_way(tmp_path, place):
    (source := tmp_path / "a kernel.py").write_text("def scale(x):\n    tl.load(x)\n")
    log = log_of(
        "Invalid __global__ read of size 16 bytes",
        f"    at {place.format(source)}",
        "    by thread (18,0,0) in block (0,0,0)",
        "    Address 0x7f00a0 is out of bounds",
        "    and is 161 bytes after the nearest allocation at 0x7efc00 of size 1,024 bytes",
        "",
        "ERROR SUMMARY: 32 errors",
        "ERROR SUMMARY: 31 errors were not printed. Use --print-limit option to adjust the number of printed errors",
    )
    lines = first_invalid_access(log).splitlines()
    assert lines[2] == "that line: tl.load(x)" and lines[-1].startswith("and is 161 bytes after")
    assert not is_clean(log)


def test_a_kernel_without_line_numbers_gets_advice():
    details = [f"    at void fill<{'float, ' * 200}int>(float *)+0x70", "    by thread (0,60,0) in block (0,8,0)"]
    message = first_invalid_access(log_of("Invalid __global__ write of size 8 bytes", *details))
    assert "-lineinfo" in message and len(message) < 600


@pytest.mark.parametrize(
    "lines",
    [
        [],
        ["Warning: CUDA initialized before the Sanitizer. The Sanitizer will be disabled", "ERROR SUMMARY: 0 errors"],
        ["Error: Device not supported.", "", "ERROR SUMMARY: 1 error"],
    ],
)
def test_a_log_of_the_sanitizers_own_trouble_neither_passes_nor_blames(lines):
    assert not is_clean(log_of(*lines)) and first_invalid_access(log_of(*lines)) is None


def test_a_tensor_with_gaps_gets_an_allocation_that_ends_with_it():
    values = torch.arange(6.0).view(2, 3)
    tensor = place(values, strides=(5, 1), offset=1, filler=0xFF).requires_grad_()
    drop_margins(tensor)
    assert (tensor.untyped_storage().nbytes(), tensor.stride(), tensor.storage_offset()) == (9 * 4, (5, 1), 1)
    assert torch.equal(tensor, values) and tensor.requires_grad
