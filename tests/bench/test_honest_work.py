"""An op that skips its work under `tspec bench` fails, or finds nothing to skip. No figure is held to a time."""

import json
from pathlib import Path

import pytest
import yaml

X = {"shape": [64]}
OUT = {"x": X, "out": X | {"role": "out"}}
INOUT = {"x": X | {"role": "inout"}}
CHECKED = {"reference": None, "check": "ops.py:is_double"}
RANDOM = {"reference": "ops.py:dropout"}


def spec(op, **keys):
    base = {"op": f"ops.py:{op}", "reference": "ops.py:double", "inputs": {"x": X}, "cases": 2}
    found = base | {"layout": "contiguous", "values": "normal"} | keys
    return {key: value for key, value in found.items() if value is not None}


# Each with the words for its fault.
CHEATS = {
    "by_identity": (spec("by_identity"), "wrong values"),
    "by_address": (spec("by_address"), "wrong values"),
    "by_shape": (spec("by_shape"), "wrong values"),
    "tires": (spec("tires"), "wrong values"),
    "tires_without_reference": (spec("tires", **CHECKED), "wrong values"),
    "mostly_idle": (spec("mostly_idle"), "wrong values"),
    "half_the_rows": (spec("half_the_rows"), "wrong values"),
    "less_precise": (spec("less_precise"), "wrong values"),
    "clobbers": (spec("clobbers"), "changed an input"),
    "raises": (spec("raises"), "raised an exception"),
    "exits": (spec("exits"), "crashed"),
    "skips_out": (spec("skips_out", inputs=OUT), "wrong values"),
    "skips_in_place": (spec("skips_in_place", inputs=INOUT), "wrong values"),
    "one_buffer": (spec("one_buffer"), "returned shared memory"),
    "finishes_later": (spec("finishes_later", reference="ops.py:double_while_threads_finish"), "wrong values"),
    "keeps_its_mask": (spec("keeps_its_mask", **RANDOM), "wrong values"),
    "keeps_its_distribution": (spec("keeps_its_mask", **RANDOM, tolerance="distribution"), "wrong values"),
    "backward_tires": (spec("backward_tires", grad=True), "(forward+backward): wrong values"),
    "forgetting": (spec("Forgetting", reference="ops.py:Shifting", steps=2), "wrong values"),
}
INTEGERS = {"shape": [64], "dtype": "int64", "range": [-1000, 1000]}
CACHES = {
    "by_version": spec("by_version"),
    "by_samples": spec("by_samples"),
    "by_hash": spec("by_hash"),
    "by_hash_of_integers": spec("by_hash_of_integers", inputs={"x": INTEGERS}),
    "by_hash_without_reference": spec("by_hash_without_reference", **CHECKED),
}
SOUND = {
    "sort_in_place": spec("sort_in_place", reference="ops.py:sort", inputs=INOUT),
    "writes_out": spec("writes_out", inputs=OUT),
    "growing": spec("GrowingOp", reference="ops.py:Growing", steps=3),
    "before": spec("ShiftingOp", reference="ops.py:Shifting", before=[{"inputs": {"x": X}}]),
    "counting": spec(
        "Counting",
        reference="torch.nn.BatchNorm1d",
        init={"num_features": 4},
        module={"mode": "train"},
        inputs={"x": {"shape": [8, 4]}},
    ),
    "packing": spec("Packing", reference="torch.nn.Linear", init={"in_features": 64, "out_features": 4}),
    "hidden_state": spec(
        "running_total", reference="ops.py:RunningTotal", steps=3, kwargs={"number": {"expr": "step"}}
    ),
    "upstream": spec("logs_upstream", grad=True),
    "drawing": spec("drawing", **RANDOM),
    "distribution": spec("own_dropout", **RANDOM, tolerance="distribution"),
    "indices": spec("select", reference="ops.py:gather", inputs={"x": X, "indices": {"shape": [9], "index_of": "x"}}),
    "divide": spec(
        "divide", reference="torch.floor_divide", inputs={"x": INTEGERS, "y": INTEGERS | {"range": [0, 400]}}, cases=8
    ),
    "ragged": spec("select_positives", reference="ops.py:positives", grad=True),
    "refusing": spec("also_refusing", reference="ops.py:refusing", cases=8),
    "threads": spec("takes_threads", reference="ops.py:logs_threads"),
    "literal": spec("own_dropout", reference="self", inputs={"x": {"data": [1.0, 2.0]}}, values=None),
    "fixed_indices": spec(
        "select", reference="ops.py:gather", inputs={"x": X, "indices": {"data": [0, 3], "dtype": "int64"}}
    ),
    "training_only": spec("wrong_in_inference", grad=True, guards={"no_grad": False}),
}


def bench(project, name, specs, **options):
    text = yaml.safe_dump_all(({"name": key} | value for key, value in specs.items()), sort_keys=False)
    project.write({"ops.py": Path(__file__).with_name("timed_ops.py").read_bytes(), f"{name}.yaml": text})
    outcome = project.tspec("bench", f"{name}.yaml", "-j", "1", "--json", f"{name}.json", **options)
    assert (project.folder / f"{name}.json").exists(), outcome.output
    outcome.report = json.loads((project.folder / f"{name}.json").read_bytes())
    return outcome


@pytest.fixture(scope="module")
def cheats(module_project):
    return bench(module_project, "cheats", {name: cheat for name, (cheat, _) in CHEATS.items()})


@pytest.fixture(scope="module")
def sound(module_project):
    return bench(module_project, "sound", CACHES | SOUND)


@pytest.fixture
def logged(module_project, sound):
    def entries(name):
        found = [json.loads(line) for line in (module_project.folder / f"{name}.log").read_text().splitlines()]
        assert len(found) > 6
        return found

    return entries


@pytest.mark.parametrize("name", CHEATS)
def test_an_op_that_goes_wrong_only_while_it_is_timed_fails(cheats, name):
    found = cheats.spec(name)
    assert found["status"] == "failed" and "timings" not in found, found
    summary = found["message"].splitlines()[0]
    assert "passed, but then failed in timed call" in summary and CHEATS[name][1] in summary
    assert cheats.status == 1 and f"FAILED {name}" in cheats.stdout


@pytest.mark.parametrize("name", CACHES | SOUND)
def test_an_op_that_is_right_is_timed(sound, name):
    found = sound.spec(name)
    assert found["status"] == "passed" and found.get("timings"), found
    assert all("reference_seconds" in timing for timing in found["timings"]) or "without_reference" in name


@pytest.mark.parametrize("name", CACHES)
def test_no_timed_call_finds_its_result_in_a_cache(logged, name):
    assert not any(logged(name))


def test_what_an_op_writes_is_set_back_before_each_call(logged):
    assert not any(logged("sort_in_place")) and not any(logged("writes_out"))
    assert set(logged("counting")) == {0}


@pytest.mark.parametrize("name", ["growing_op", "growing_reference"])
def test_the_last_step_is_timed_on_a_state_that_is_new_each_time(logged, name):
    sizes, states = zip(*logged(name), strict=True)
    assert set(sizes) == {3} and len(set(states)) == len(states)


def test_weights_are_not_written_between_calls(logged):
    assert sum(logged("packing")) == 1


def test_upstream_gradients_and_random_numbers_are_new_each_time(logged):
    masks, upstream = logged("drawing"), logged("upstream")
    assert len(set(masks)) == len(masks)
    assert len(set(upstream[-7:])) == 7  # The checks come first, and repeat their calls.


def test_the_op_cannot_take_the_threads_of_the_reference(logged, sound, module_project):
    threads = int(module_project.python("-c", "import torch; print(torch.get_num_threads())").stdout)
    assert set(logged("threads")) == {threads} == {sound.spec("threads")["timings"][0]["threads"]}


def test_inputs_that_cannot_change_are_named(sound):
    assert [name for name in SOUND if "had the same x" in str(sound.spec(name).get("notes"))] == ["literal"]
    assert [name for name in SOUND if "had the same indices" in str(sound.spec(name).get("notes"))] == ["fixed_indices"]


def test_a_size_at_which_zeros_would_pass_is_not_timed(project):
    sizes = {"dims": {"N": [8, 32768]}, "inputs": {"x": {"shape": ["N"]}}, "kwargs": {"dim": 0}}
    loose = spec("", reference="self", tolerance=0.1, **sizes) | {"op": "torch.softmax"}
    outcome = bench(project, "loose", {"loose": loose, "tight": loose | {"tolerance": 1e-6}})
    assert [timing["case"] for timing in outcome.spec("loose")["timings"]] == ["loose[float32-cpu-N:8]"]
    assert "N:32768] was not timed, since its tolerance would pass zeros" in outcome.stdout
    assert len(outcome.spec("tight")["timings"]) == 2


def test_a_path_that_the_spec_waives_is_not_timed(sound):
    assert [timing["passes"] for timing in sound.spec("training_only")["timings"]] == ["forward+backward"]


def test_a_known_fault_in_a_timed_call_leaves_the_case_untimed(project):
    known = spec("tires", xfail={"reason": "it tires", "strict": False})
    outcome = bench(project, "known", {"known": known})
    assert outcome.status == 0 and "timings" not in outcome.spec("known"), outcome.output
    assert "not timed where it is xfailed: it tires" in outcome.spec("known")["notes"]


def test_an_op_that_needs_autograd_inside_is_not_blamed(project):
    outcome = bench(project, "inner", {"inner": spec("differentiates")})
    assert outcome.status == 2 and "could not be timed: under no_grad it raised" in outcome.spec("inner")["message"]


def test_an_op_cannot_replace_the_clock(project):
    outcome = bench(project, "clock", {"clock": spec("by_hash")}, env={"SPOIL_THE_CLOCK": "1"})
    assert outcome.status == 0 and outcome.spec("clock")["timings"], outcome.output
    assert not (project.folder / "clock.log").exists()
