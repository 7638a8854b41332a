"""On a backend, what is timed is the runtime's own call, with none of tspec's work inside it."""

import itertools
import sys
from pathlib import Path

import pytest
import torch

import tspec
from tspec.backends import load_backend, user_backend
from tspec.backends.runtime_call import TIMERS
from tspec.bench import stopwatch

PACKAGE = Path(tspec.__file__).parent


def op(x):
    return x.sin() + 1


def traced(op, examples):
    return lambda x: x.sin() + 1


def wrapped_by(name):
    if name == "own":
        return user_backend(traced, lambda exporting: None, "file.py:traced").wrap(op)
    return load_backend(name, lambda exporting: None).wrap(op)


@pytest.fixture
def timed_calls():
    """For each call that a backend offers to be timed, the functions of tspec that run inside it."""
    calls = []

    def timer(call):
        calls.append(inside := set())

        def note(frame, event, argument):
            if Path(frame.f_code.co_filename).is_relative_to(PACKAGE):
                inside.add(frame.f_code.co_name)

        sys.setprofile(note)
        try:
            return call()
        finally:
            sys.setprofile(None)

    yield calls, timer
    TIMERS.clear()


# Dynamo calls back into two small functions, which stand where a user's own and Inductor's would.
@pytest.mark.parametrize(
    ("name", "allowed"), [("own", ()), ("onnxruntime", ()), ("executorch", ()), ("compile", ("entry", "counted"))]
)
def test_a_backend_marks_one_call_that_holds_no_work_of_tspec(timed_calls, name, allowed):
    (calls, timer), run, x = timed_calls, wrapped_by(name), torch.randn(8)
    run(torch.randn(8))
    TIMERS.append(timer)
    torch.testing.assert_close(run(x), op(x))
    assert len(calls) == 1 and calls[0] <= set(allowed)


@pytest.fixture
def ticking(monkeypatch):
    """A stopwatch, and its clock, which goes on by one whenever it is read."""
    clock = itertools.count().__next__
    monkeypatch.setattr(stopwatch, "perf_counter", clock)
    return stopwatch.Stopwatch(torch.device("cpu")), clock


def test_where_a_call_times_a_part_of_itself_only_that_part_counts(ticking):
    watch, tick = ticking
    watch.time(lambda: [tick(), watch.time(tick), tick()])
    assert watch.seconds() == 2
    watch.time(lambda: [tick(), tick(), tick()])
    assert watch.seconds() == 4


def test_bench_times_a_backend_from_the_inside(project):
    backend = """
        import sys

        def backend(op):
            def run(x):
                print(sys._getframe(1).f_code.co_name, sys._getframe(2).f_code.co_name, file=open("callers", "a"))
                return x.exp()
            return run
    """
    spec = "{op: torch.exp, backend: 'own.py:backend', inputs: {x: {shape: [4]}}, cases: 2}"
    project.write({"own.py": backend, "exp.yaml": spec})
    outcome = project.tspec("bench", "exp.yaml", "-j", "1")
    assert outcome.status == 0 and "TIMED" in outcome.stdout, outcome.output
    assert (project.folder / "callers").read_text().splitlines()[-1] == "time in_runtime"
