"""The rules that need all of a spec's results, through one real run."""

import pytest

from small_specs import OPS, spec, statuses

INTEGER_DIVISION = "op: torch.remainder\ndtype: int64\ninputs: {x: {shape: [30]}, y: {shape: [30], %s}}"
MORE_OPS = """
def takes_only_one(x):
    assert len(x) == 1 or (x == x[0]).all() or (x > 0).all() and (x < 1).all()
    return x * 2

def nan_and_size(x):
    return torch.full_like(x, torch.nan), len(x)

def plain_nan_and_size(x):
    return x + torch.nan, len(x)

def total(x):
    return x.flip(0).sum()
"""
SPECS = {
    "marked": spec("right", skip=[{"when": "N % (N - 1) == 1", "reason": "odd"}]),
    "by_contents": spec(
        "right",
        [6],
        values=["normal", "special"],
        layout=["contiguous", "strided"],
        skip=[{"when": "special in values or strided in layout", "reason": "r"}],
    ),
    "expected": spec("wrong_from_3", xfail=[{"when": "N >= 2", "reason": "known"}]),
    "stale": spec("right", xfail=[{"when": "N >= 2", "reason": "known"}]),
    "lenient": spec("right", xfail=[{"when": "N >= 2", "reason": "known", "strict": False}]),
    "overlapping": spec("wrong_from_3", xfail=[{"when": "N >= 2", "reason": "a"}, {"when": "N <= 2", "reason": "b"}]),
    "twins": spec(
        "right", variants=[{"op": f"ops.py:{op}", "xfail": {"reason": "r"}} for op in ("right", "wrong_from_3")]
    ),
    "blind": spec("right", tolerance={"atol": 1000}),
    "blind_by_rtol": spec("right", tolerance={"rtol": 1}),
    "blind_by_metric": spec("right", tolerance={"snr_db": 0}),
    "blind_row": spec("right", variants=[{}, {"name": "loose", "tolerance": 1000}]),
    "small_row": spec("right", tolerance=0.1, variants=[{}, {"values": "tiny"}]),
    "truly_zero": spec("right", tolerance=1000, inputs={"x": {"shape": ["N"], "range": [0, 0]}}),
    "mostly_outside": spec("right", range(1, 41), reference="ops.py:takes_only_one"),
    "nan_beside_a_number": spec("nan_and_size", reference="ops.py:plain_nan_and_size"),
    "empty": spec("right", inputs={"x": {"shape": ["N", 0]}}),
    "varying_scalar": spec("total", reference="torch.sum", tolerance="auto"),
    "some_outside": INTEGER_DIVISION % "range: [-9, 9]",
    "all_outside": INTEGER_DIVISION % "values: ties, layout: contiguous",
}


@pytest.fixture(scope="module")
def run(module_project):
    module_project.write({"ops.py": OPS + MORE_OPS} | {f"{name}.yaml": text for name, text in SPECS.items()})
    return module_project.tspec("run", ".")


def test_skip_holds_where_its_expression_does(run):
    assert statuses(run, "marked") == ["passed", "passed", "skipped", "skipped"]
    assert run.cases("marked", "skipped")[0]["message"] == "odd"
    for case in run.cases("by_contents"):
        assert case["status"] == ("skipped" if "special" in case["id"] or "strided" in case["id"] else "passed")


def test_one_failure_makes_all_cases_of_its_entry_xfailed(run):
    assert statuses(run, "expected") == ["passed", "xfailed", "xfailed", "xfailed"]
    assert run.spec("expected")["status"] == "passed"


def test_an_entry_with_no_failure_is_stale_unless_lenient(run):
    assert [run.spec(name)["status"] for name in ("stale", "lenient", "overlapping")] == ["failed", "passed", "failed"]
    assert statuses(run, "overlapping") == ["passed", "xfailed", "xfailed", "xfailed"]
    assert "stale: all 2 of its cases pass (b)" in run.spec("overlapping")["message"]


def test_entries_with_the_same_text_are_settled_apart(run):
    assert statuses(run, "twins") == ["passed"] * 4 + ["xfailed"] * 4
    assert "stale" in run.spec("twins")["message"]


@pytest.mark.parametrize("name", ["blind", "blind_by_rtol", "blind_by_metric", "blind_row"])
def test_a_tolerance_that_passes_zeros_is_an_error(run, name):
    assert run.spec(name)["status"] == "error"
    assert "all zeros" in run.spec(name)["message"]


@pytest.mark.parametrize("name", ["small_row", "truly_zero"])
def test_a_tolerance_may_pass_zeros_in_some_cases_or_where_they_are_right(run, name):
    assert run.spec(name)["status"] == "passed"


def test_a_zero_divisor_is_outside_the_domain(run):
    assert set(statuses(run, "some_outside")) == {"passed", "skipped"}
    assert run.spec("all_outside")["status"] == "error"


def test_a_few_cases_in_the_domain_are_no_pass(run):
    assert run.spec("mostly_outside")["status"] == "error"
    assert "of 40 cases lie outside" in run.spec("mostly_outside")["message"]


def test_an_output_that_is_always_nan_is_an_error_even_beside_a_number(run):
    assert "Nothing tests Output 0" in run.spec("nan_beside_a_number")["message"]


def test_the_line_of_a_spec_says_if_its_expected_output_never_varies(run):
    assert "PASSED truly_zero: 4 cases; the expected Output 0 is constant (0) in every case" in run.stdout
    assert "PASSED empty: 4 cases; the expected Output 0 is empty in every case" in run.stdout
    assert run.spec("varying_scalar")["caveats"] == []


def test_a_shard_gives_each_spec_the_verdict_of_the_whole_run(run, module_project):
    shard = module_project.tspec("run", ".", "--shard", "1/2", "-j", "1")
    assert len(shard.report["specs"]) == len(SPECS)
    for each in shard.report["specs"]:
        assert each["own_status"] == run.spec(each["name"])["own_status"], each["name"]
