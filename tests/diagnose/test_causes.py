"""One bug is one report, of a small case, which says truly what the bug needs."""

import pytest

KERNELS = """
import os
import torch

def double(x, dim=0):
    return x * 2

def tail(x):
    y = x * 2
    y[:, 37:] = 0
    return y

def ignores_strides(x):
    return x.as_strided(x.shape, (x.shape[1], 1)) * 2

def two_bugs(x):
    if x.shape[0] == 5:
        raise ValueError(f"cannot split {x.numel()} elements")
    return ignores_strides(x)

def two_wrong_values(x):
    return ignores_strides(x) + (x.shape[1] == 300)

def one_rare_value(x):
    return torch.where((x > 3.2) & (x < 3.9), 0, x * 2)

def half_only(x):
    return x * (2.5 if x.dtype == torch.float16 else 2)

def negative_dim(x, dim):
    return x * (2 if dim >= 0 else 3)

def always(x):
    return x * 3 + 1

def crashes_when_wide(x):
    if x.shape[1] > 20:
        os.abort()
    return x * 2

def two_faults_at_once(x):
    y = tail(x)
    x[0, 0] = 77
    return y

def tail_and_lost_nan(x):
    return tail(x).nan_to_num()

def raises_when_narrow(x):
    if x.shape[1] < 5:
        raise ValueError("too narrow")
    return x * 3

def tail_in_large(x):
    with open(os.path.join(os.path.dirname(__file__), "sizes.txt"), "a") as file:
        print(x.numel(), file=file)
    return tail(x)

def half_weight(x, weight):
    return x * (2.5 if weight.dtype == torch.float16 else 2)

scales = {}

def stale(x, dim):
    return x * 2 + (scales.setdefault("dim", dim) - dim)
"""

BASE = """
reference: kernels.py:double
dims: {B: 1..5, N: 1..300}
inputs:
  x: {shape: [B, N]}
"""

SPECS = {
    "tail": "",
    "ignores_strides": "",
    "two_bugs": "",
    "two_wrong_values": "",
    "one_rare_value": "values: normal",
    "half_only": "dtype: [float32, float16]",
    "negative_dim": "inputs: {dim: {dim_of: x}}",
    "always": "where: [N % 8 == 0, N > 10 * B]",
    "crashes_when_wide": "cases: 6",
    "two_faults_at_once": "",
    "tail_and_lost_nan": "dims: {N: 1..40}\nvalues: [normal, nan]\ncases: 24",
    "raises_when_narrow": "values: normal",
    "tail_in_large": "dims: {B: 1..1500, N: 1..1500}\ncases: 1\ntolerance: exact\nguards: {state: false}",
    "half_weight": "inputs: {weight: {shape: [], dtype: [float32, float16]}}",
    "stale": "inputs: {dim: {one_of: [0, 1]}}",
}


@pytest.fixture(scope="module")
def run(module_project):
    specs = {f"{name}.yaml": f"extends: _base.yaml\nop: kernels.py:{name}\n{keys}" for name, keys in SPECS.items()}
    module_project.write({"kernels.py": KERNELS, "_base.yaml": BASE, **specs})
    return module_project.tspec("run", ".")


def shapes(run, name):
    return [repro["shapes"]["x"] for repro in run.spec(name)["repros"]]


def needs(run, name):
    (cause,) = run.spec(name)["causes"]
    return cause["needs"]


def test_a_threshold_is_found_exactly(run):
    assert shapes(run, "tail") == [[1, 38]]
    assert needs(run, "tail") == ["N > 37"]


def test_every_layout_that_a_bug_shows_in_is_one_cause(run):
    assert "padded" in needs(run, "ignores_strides")[0]
    assert "offset" not in needs(run, "ignores_strides")[0]


def test_two_bugs_are_two_causes(run):
    assert sorted(cause["kind"] for cause in run.spec("two_bugs")["causes"]) == ["exception", "values"]
    assert len(run.spec("two_wrong_values")["causes"]) == 2
    assert len(run.spec("tail_and_lost_nan")["causes"]) == 2


def test_shrinking_keeps_the_one_value_that_matters(run):
    assert shapes(run, "one_rare_value") == [[1, 1]]


def test_a_needed_dtype_or_argument_is_named(run):
    assert needs(run, "half_only") == ["the dtype is float16"]
    assert needs(run, "negative_dim") == ["dim is -1 or -2"]


def test_shrinking_stays_within_where(run):
    assert shapes(run, "always") == [[1, 16]]
    assert needs(run, "always") == []


def test_a_crash_is_shrunk(run):
    assert shapes(run, "crashes_when_wide") == [[1, 21]]


def test_state_is_told_from_wrong_values(run):
    assert run.kinds("stale") == {"state"}
    assert needs(run, "stale")[0] == "an earlier call was made"


def test_a_guards_fault_does_not_hide_wrong_values(run):
    causes = run.spec("two_faults_at_once")["causes"]
    assert {cause["kind"]: cause["needs"] for cause in causes} == {"changed_input": [], "values": ["N > 37"]}


def test_a_trial_that_fails_in_another_way_is_no_evidence(run):
    causes = run.spec("raises_when_narrow")["causes"]
    assert [cause["needs"] for cause in causes if cause["kind"] == "values"] == [[]]


def test_a_large_case_is_shrunk_without_another_large_trial(run, module_project):
    assert shapes(run, "tail_in_large") == [[1, 38]]
    sizes = [int(size) for size in (module_project.folder / "sizes.txt").read_text().split()]
    first_small = next(at for at, size in enumerate(sizes) if size < 1500**2)
    assert sizes[first_small] == 81 and max(sizes[first_small:]) == 130**2


def test_a_needed_dtype_of_one_tensor_is_named(run):
    assert needs(run, "half_weight") == ["weight is float16"]
