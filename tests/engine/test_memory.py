"""Who is blamed when the host's memory runs out. Nothing that the op causes is a skip."""

import resource
from functools import partial

import pytest

from small_specs import OPS, spec, statuses

ROOM = 2 * 2**30  # the address space that a run gets beyond what importing torch takes
MAPPED = "import psutil, torch; print(psutil.Process().memory_info().vms)"
GREEDY = """
import numpy, psutil, resource

room = resource.getrlimit(resource.RLIMIT_AS)[0] - psutil.Process().memory_info().vms
kept = []

def take(share):
    return numpy.zeros(int(share * room) // 4, numpy.float32)  # its pages are never touched

def die():
    os.kill(os.getpid(), signal.SIGKILL)

greedy = at_3(lambda: torch.empty(2**40))
killed = at_3(die)

def greedy_in_parts(x):
    first = take(0.6)
    time.sleep(0.05)
    return x + x + take(0.6)[0] + first[0]

def greedy_on_strides(x):
    if not x.is_contiguous():
        torch.empty(2**40)
    return x + x

def greedy_when_wide(x):
    if x.dtype == torch.float64:
        torch.empty(2**40)
    return x * 2

def killed_when_wide(x):
    if x.dtype == torch.float64:
        die()
    return x * 2

def spread(x):
    time.sleep(0.05)
    return torch.from_numpy(take(0.6))

def also_spread(x):
    return spread(x)

def killed_before_spreading(x):
    die()

def keeps_memory(x):
    if not kept:
        kept.append(take(0.6))
    return x + x

def needs_memory(x):
    take(0.6)
    return x * 2
"""
IN_DOUBT = {"sizes": [3], "tolerance": "auto"}
SPECS = {
    "greedy": spec("greedy"),
    "greedy_in_parts": spec("greedy_in_parts", [3]),
    "greedy_on_strides": spec("greedy_on_strides", [3], cases=8).replace("layout: contiguous\n", ""),
    "greedy_own_reference": spec("greedy", reference="self"),
    "greedy_reference": spec("right", reference="ops.py:greedy"),
    "too_large_for_a_runtime": spec("right", [2**30], backend="onnxruntime", cases=1),
    "killed_reference": spec("right", reference="ops.py:killed"),
    "greedy_doubt": spec("wrong_from_3", reference="ops.py:greedy_when_wide", **IN_DOUBT),
    "killed_doubt": spec("wrong_from_3", reference="ops.py:killed_when_wide", **IN_DOUBT),
    "cramped": spec("also_spread", [1], reference="ops.py:spread"),
    "killed_when_cramped": spec("killed_before_spreading", [1], reference="ops.py:spread"),
}


def run_with_little_memory(project, specs, jobs):
    project.write({"ops.py": OPS + GREEDY} | {f"{name}.yaml": text for name, text in specs.items()})
    limit = int(project.python("-c", MAPPED).stdout) + ROOM
    return project.tspec(
        "run", ".", "-j", jobs, preexec_fn=partial(resource.setrlimit, resource.RLIMIT_AS, (limit, limit))
    )


@pytest.fixture(scope="module")
def outcome(module_project):
    return run_with_little_memory(module_project, SPECS, jobs=2)


@pytest.mark.parametrize("name", ["greedy", "greedy_own_reference"])
def test_an_op_that_asks_for_too_much_fails(outcome, name):
    assert statuses(outcome, name) == ["passed", "passed", "failed", "passed"]
    assert "can't allocate memory" in outcome.cases(name, "failed")[0]["message"]


@pytest.mark.parametrize("name", ["greedy_in_parts", "greedy_on_strides"])
def test_neither_what_it_had_taken_nor_a_layout_excuses_it(outcome, name):
    assert outcome.kinds(name) == {"exception"}
    assert set(statuses(outcome, name)) <= {"passed", "failed"}


@pytest.mark.parametrize("name", ["greedy_reference", "killed_reference"])
def test_a_reference_that_does_not_fit_is_a_skip(outcome, name):
    assert statuses(outcome, name) == ["passed", "passed", "skipped", "passed"]
    assert outcome.kinds(name, "skipped") == {"no_memory"}


def test_inputs_that_do_not_fit_are_a_skip_though_a_runtime_was_imported_first(outcome):
    assert [(case["status"], case["kind"]) for case in outcome.cases("too_large_for_a_runtime")] == [
        ("skipped", "no_memory")
    ]


@pytest.mark.parametrize("name", ["greedy_doubt", "killed_doubt"])
def test_a_doubt_that_does_not_fit_is_an_error(outcome, name):
    (case,) = outcome.cases(name)
    assert case["status"] == "error" and "while the op's result was judged" in case["message"]


@pytest.mark.parametrize("name", ["cramped", "killed_when_cramped"])
def test_an_op_is_not_blamed_where_the_runner_holds_most_of_the_memory(outcome, name):
    (case,) = outcome.cases(name)
    assert case["status"] == "error" and "less than half" in case["message"]


def test_memory_that_an_op_keeps_does_not_have_later_cases_skipped(project):
    specs = {"keeps_memory": spec("keeps_memory", [1, 2], reference="ops.py:needs_memory")}
    outcome = run_with_little_memory(project, specs, jobs=1)  # so that both cases go to one worker
    assert statuses(outcome, "keeps_memory") == ["passed", "passed"]
    assert "only in a fresh process" in outcome.spec("keeps_memory")["notes"][0]
