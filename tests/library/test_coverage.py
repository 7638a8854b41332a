"""The library loads, and covers the ops that torch tags as core."""

import re
from pathlib import Path

import pytest
import torch

from tspec.spec.loading import load_specs
from tspec.spec.model import InvalidSpec

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/library.md").read_text()


def op_of(overload):
    return overload.partition(".")[0]


@pytest.fixture(scope="module")
def core_overloads():
    names = {name.removeprefix("aten::") for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")}
    return {
        f"{op}.{overload}"
        for op in map(op_of, names)
        for overload in getattr(torch.ops.aten, op).overloads()
        if torch.Tag.core in getattr(getattr(torch.ops.aten, op), overload).tags
    }


@pytest.fixture(scope="module")
def tested_overloads():
    """A refusal alone does not count as a test of an op."""
    variants = [variant for spec in load_specs([ROOT / "specs/aten"]) for variant in spec.variants]
    return {str(variant.op).removeprefix("torch.ops.aten.") for variant in variants if not variant.raises}


def test_every_spec_loads_under_a_name_of_its_own():
    specs = load_specs([ROOT / "specs"])
    assert specs
    assert [str(problem) for spec in specs if isinstance(spec, InvalidSpec) for problem in spec.problems] == []


def test_at_least_150_core_ops_are_tested(core_overloads, tested_overloads):
    assert len({op_of(overload) for overload in core_overloads & tested_overloads}) >= 150


def test_the_manual_gives_a_reason_for_just_the_overloads_left_out(core_overloads, tested_overloads):
    section = MANUAL.partition("### Left out")[2].partition("\n#")[0]
    explained = set(re.findall(r"^\| `([\w.]+)` \| \S.* \|$", section, re.MULTILINE))
    assert explained == core_overloads - tested_overloads


def test_the_manual_lists_every_fused_spec():
    fused = {path.stem for path in (ROOT / "specs/fused").glob("*.yaml")}
    assert {name for name in fused if f"| `{name}` |" not in MANUAL} == set()
