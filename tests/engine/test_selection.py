"""Which cases run, and that their results do not depend on which others do."""

import pytest

from small_specs import OPS, spec, statuses, verdicts

RECORDING = """
def records_its_process(x):
    pathlib.Path(f"process-{os.getpid()}").touch()
    time.sleep(0.05)
    return x + x
"""


@pytest.fixture(scope="module")
def suite(module_project):
    module_project.write(
        {
            "specs/ops.py": OPS,
            "specs/a_right.yaml": spec("right", "1..64", dtype=["float32", "float16"], cases=20, tags=["quick"]),
            "specs/b_wrong.yaml": spec("wrong_from_3", range(1, 9)),
            "specs/c_known.yaml": spec("wrong_from_3", [1, 2, 3], xfail=[{"when": "N >= 2", "reason": "known"}]),
        }
    )
    return module_project


@pytest.fixture(scope="module")
def whole(suite):
    return suite.tspec("run", "specs", "-j", "2")


def results(*outcomes):
    cases = (case for outcome in outcomes for spec in outcome.report["specs"] for case in spec["cases"])
    return sorted((case["id"], case["status"], case["kind"], case["message"]) for case in cases)


def test_the_whole_run(whole):
    assert whole.status == 1
    assert statuses(whole, "c_known") == ["passed", "xfailed", "xfailed"]
    assert "torch" in whole.report["versions"] and "cpu" in whole.report["devices"]


@pytest.mark.parametrize("jobs", [0, 5])
def test_results_do_not_depend_on_the_number_of_workers(suite, whole, jobs):
    assert results(suite.tspec("run", "specs", "-j", jobs)) == results(whole)


def test_shards_are_even_and_add_up_to_the_whole(suite, whole):
    shards = [suite.tspec("run", "specs", "--shard", f"{number}/2") for number in (1, 2)]
    assert results(*shards) == results(whole)
    assert abs(len(results(shards[0])) - len(results(shards[1]))) <= 1


def test_a_shard_without_cases_is_at_fault_only_if_the_run_is(suite):
    assert suite.tspec("run", "specs/c_known.yaml", "--shard", "4/4").status == 0
    assert suite.tspec("run", "specs/c_known.yaml", "--shard", "4/4", "-k", "not N:1").status == 2


def test_list_prints_the_ids_that_run(suite, whole):
    assert suite.tspec("list", "specs").stdout.splitlines() == list(verdicts(whole.report))


@pytest.mark.parametrize(
    ("options", "part"), [(["-k", "N:3]"], "N:3]"), (["--tag", "quick"], "a_right"), (["--dtype", "FP16"], "float16")]
)
def test_selection(suite, whole, options, part):
    expected = [case_id for case_id in verdicts(whole.report) if part in case_id]
    assert 0 < len(expected) < len(verdicts(whole.report))
    assert suite.tspec("list", "specs", *options).stdout.splitlines() == expected


def test_x_stops_at_the_first_failure_and_diagnoses_it(suite):
    outcome = suite.tspec("run", "specs/c_known.yaml", "specs/b_wrong.yaml", "specs/a_right.yaml", "-x", "-j", "1")
    assert outcome.status == 1
    assert statuses(outcome, "c_known") == ["passed", "xfailed", "xfailed"]
    assert statuses(outcome, "b_wrong") == ["passed", "passed", "failed"] + ["skipped"] * 5
    assert outcome.spec("b_wrong")["repros"][0]["shapes"] == {"x": [3]}
    assert set(statuses(outcome, "a_right")) == {"skipped"}


def test_selecting_nothing_is_an_error(suite):
    outcome = suite.tspec("run", "specs", "-k", "no such case")
    assert outcome.status == 2
    assert "no case was selected" in outcome.output


def test_an_absent_device_is_an_error_only_where_the_call_named_it(project):
    project.write({"ops.py": OPS, "a.yaml": spec("right", [1], device=["cpu", "cuda:63"])})
    listed, named = project.tspec("run", "."), project.tspec("run", ".", "--device", "cpu,cuda:63")
    assert (listed.status, statuses(listed, "a")) == (0, ["passed", "skipped"])
    assert (named.status, statuses(named, "a")) == (2, ["passed", "error"])


def test_the_cases_of_one_spec_are_shared_among_workers(project):
    project.write({"ops.py": OPS + RECORDING, "a.yaml": spec("records_its_process", range(1, 9))})
    assert project.tspec("run", ".", "-j", "2").status == 0
    assert len(list(project.folder.glob("process-*"))) == 2
