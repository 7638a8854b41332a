"""Who is blamed when a device breaks, lacks a kernel or runs out of memory. The device is `toy_device.py`."""

from pathlib import Path

import pytest

from small_specs import OPS, spec, statuses

TOY = {"import": str(Path(__file__).with_name("toy_device.py")), "device": "toy"}
FAULTS = """
illegal = at_3(lambda: torch.toy.fault())
asserts = at_3(lambda: (torch.toy.fault("device-side assert triggered"), torch.toy.synchronize()))
greedy = at_3(lambda: torch.empty(2**21, device="toy"))

def illegal_from_3(x):
    if len(x) >= 3:
        torch.toy.fault("misaligned address")
    return x + x

def raises_with_its_process(x):
    raise ValueError(os.getpid())

def first_maximum(x):
    return x.max(0).values

def shared_maximum(x):
    return x.amax(0)

def on_current_device(x):
    assert x.device.index == torch.toy.current_device()
    return x + x

def needs_as_much_again(x):
    return (x + 0) * 2

def greedy_on_the_host(x):
    return x * 2 + torch.zeros(2**60).sum()
"""


@pytest.fixture(scope="module")
def outcome(module_project):
    specs = {name: spec(name, **TOY) for name in ("illegal", "asserts", "greedy", "raises_with_its_process")}
    specs["shrunk"] = spec("illegal_from_3", "1..6", cases=3, **TOY)
    specs["reference_breaks"] = spec("right", reference={"op": "ops.py:illegal", "device": "same"}, **TOY)
    torchs = spec("right", [2], dtype=["int16", "int32"], reference="self", **TOY)
    specs["torchs_op"] = torchs.replace("ops.py:right", "torch.abs")
    specs["users_op"] = spec("right", [2], dtype="int16", **TOY)
    specs["no_float64"] = spec("right", [2], dtype="float64", **TOY)
    on_ties = {"reference": "ops.py:shared_maximum", "grad": True, "values": "ties", "tolerance": "auto"}
    specs["kink_without_float64"] = spec("first_maximum", [32], **TOY | on_ties)
    specs["too_large"] = spec("right", [2, 2**20], **TOY)
    specs["cramped"] = spec("needs_as_much_again", [450_000], **TOY)
    specs["greedy_reference"] = spec("right", [2], reference="ops.py:greedy_on_the_host")
    specs["two_devices"] = spec("on_current_device", [2], **TOY | {"device": ["toy:1", "toy", "toy:0"]})
    module_project.write({f"{name}.yaml": text for name, text in specs.items()} | {"ops.py": OPS + FAULTS})
    env = {"TOY_DEVICES": "2", "TOY_FLOAT64": "0", "TOY_MEMORY": str(6 * 2**20)}
    return module_project.tspec("run", ".", "-j", "1", env=env)


@pytest.mark.parametrize(("name", "words"), [("illegal", "illegal memory access"), ("asserts", "device-side assert")])
def test_a_device_fault_fails_only_its_own_case(outcome, name, words):
    assert statuses(outcome, name) == ["passed", "passed", "failed", "passed"]
    (case,) = outcome.cases(name, "failed")
    assert case["kind"] == "crash"
    assert words in case["message"]


def test_a_device_fault_is_shrunk_and_saved(outcome, module_project):
    (repro,) = outcome.spec("shrunk")["repros"]
    assert repro["shapes"] == {"x": [3]}
    assert "misaligned address" in module_project.python(repro["script"]).stderr


def test_a_device_fault_in_the_reference_is_not_the_ops(outcome):
    assert statuses(outcome, "reference_breaks") == ["passed", "passed", "error", "passed"]


def test_an_ordinary_exception_keeps_its_worker(outcome):
    cases = outcome.cases("raises_with_its_process", "failed")
    assert len(cases) == 4
    assert len({case["message"].splitlines()[0] for case in cases}) == 1


def test_a_kernel_that_the_device_lacks_is_unsupported_only_for_torchs_op(outcome):
    assert statuses(outcome, "torchs_op") == ["skipped", "passed"]
    assert outcome.kinds("torchs_op", "skipped") == {"unsupported"}
    assert outcome.kinds("users_op") == {"exception"}


def test_a_dtype_that_the_device_cannot_hold_is_unsupported(outcome):
    assert outcome.kinds("no_float64", "skipped") == {"unsupported"}


def test_gradients_get_their_float64_runs_though_the_device_has_no_such_dtype(outcome):
    assert outcome.spec("kink_without_float64")["status"] == "passed"


def test_a_lack_of_memory_before_the_op_is_called_is_a_skip(outcome):
    assert statuses(outcome, "too_large") == ["passed", "skipped"]
    assert outcome.kinds("too_large", "skipped") == outcome.kinds("greedy_reference", "skipped") == {"no_memory"}


def test_an_op_that_runs_out_of_memory_with_room_to_spare_fails(outcome):
    assert statuses(outcome, "greedy") == ["passed", "passed", "failed", "passed"]


def test_an_op_that_runs_out_of_memory_beside_the_runners_tensors_is_an_error(outcome):
    (case,) = outcome.cases("cramped")
    assert case["status"] == "error" and "less than half" in case["message"]


def test_the_current_device_is_that_of_the_case(outcome):
    assert statuses(outcome, "two_devices") == ["passed"] * 3
