"""What an `xfail` entry covers, and that no op is its own reference by accident, through one real run."""

import pytest

from small_specs import OPS, spec, statuses

MORE_OPS = """
def one_percent_off(x):
    return x * 2.02

def returns_float64(x):
    return (x + x).double()

def writes_beside(x):
    x.as_strided((len(x) + 1,), (1,))[-1] = 7
    return x + x

also_double = double

@torch.library.custom_op("mylib::double", mutates_args=())
def registered(x: torch.Tensor) -> torch.Tensor:
    return x + x

registered.register_fake(torch.empty_like)
"""
XFAILS = {
    "any_kind": ("returns_float64", {}, "passed"),
    "its_kind": ("returns_float64", {"kind": ["shape", "dtype"]}, "passed"),
    "another_kind": ("returns_float64", {"kind": "values"}, "failed"),
    "small_error": ("one_percent_off", {"within": {"rtol": 0.02}}, "passed"),
    "large_error": ("wrong_from_3", {"kind": "values", "within": {"rtol": 0.02}}, "failed"),
    "small_by_metric": ("one_percent_off", {"within": {"snr_db": 35}}, "passed"),
    "large_by_metric": ("one_percent_off", {"within": {"snr_db": 45}}, "failed"),
    "unnamed_crash": ("segfaults", {}, "failed"),
    "named_crash": ("segfaults", {"kind": "crash"}, "passed"),
    "unnamed_overrun": ("writes_beside", {}, "failed"),
    "named_overrun": ("writes_beside", {"kind": "wrote_outside"}, "passed"),
}
CUSTOM_OP = "op: torch.ops.mylib.double\nimport: ops.py\ninputs: {x: {shape: [3]}}\ncases: 2\n"
OWN_REFERENCES = {
    "one_function": (spec("double"), "error"),
    "two_names": (spec("also_double"), "error"),
    "says_self": (spec("double", reference="self"), "passed"),
    "custom_op": (CUSTOM_OP, "error"),
    "custom_op_says_self": (CUSTOM_OP + "reference: self", "passed"),
    "aten_op": ("op: torch.ops.aten.neg\ninputs: {x: {shape: [3]}}\ncases: 2", "passed"),
}


@pytest.fixture(scope="module")
def run(module_project):
    specs = {name: spec(op, [3, 4], xfail={"reason": "known", **keys}) for name, (op, keys, _) in XFAILS.items()}
    specs |= {name: text for name, (text, _) in OWN_REFERENCES.items()}
    module_project.write({"ops.py": OPS + MORE_OPS} | {f"{name}.yaml": text for name, text in specs.items()})
    return module_project.tspec("run", ".")


@pytest.mark.parametrize("name", XFAILS)
def test_an_entry_covers_only_its_kinds_and_only_so_large_an_error(run, name):
    is_covered = XFAILS[name][2] == "passed"
    assert statuses(run, name)[0] == ("xfailed" if is_covered else "failed")
    assert "stale" not in run.spec(name)["message"]
    assert any("does not cover" in note for note in run.spec(name)["notes"]) != is_covered


@pytest.mark.parametrize("name", OWN_REFERENCES)
def test_an_op_is_compared_with_itself_only_if_the_spec_says_so(run, name):
    assert run.spec(name)["status"] == OWN_REFERENCES[name][1]
    assert all("`reference: self`" in case["message"] for case in run.cases(name, "error"))
