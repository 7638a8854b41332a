import json
import signal
from functools import partial

import psutil
import pytest

from small_specs import OPS, is_running, spec, verdicts, wait_until


def interrupt(project, number, *command):
    """Sends the signal while an op hangs, and returns the exit status and every process that the run had."""
    project.write({"ops.py": OPS, "a.yaml": spec("right"), "b.yaml": spec("announces", timeout=600)})
    announcement = project.folder / "hanging"
    as_in_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits SIG_IGN
    with project.start(*command, env={"ANNOUNCE": str(announcement)}, preexec_fn=as_in_a_terminal) as process:
        try:
            wait_until(announcement.exists)
            family = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(number)
            process.communicate(timeout=60)
        finally:
            process.kill()
    assert len(family) >= 3  # the template, a worker, and the op's own child
    wait_until(lambda: not any(map(is_running, family)), seconds=20)
    return process.returncode


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_run_with_the_report_so_far(project, number):
    assert interrupt(project, number, "tspec", "run", ".", "-j", "1", "--json", "report.json") == 2
    report = json.loads((project.folder / "report.json").read_text())
    assert report["interrupted"]
    assert list(verdicts(report).values()) == ["passed"] * 6 + ["skipped"] * 2
    assert [spec["status"] for spec in report["specs"]] == ["passed", "skipped"]


def test_workers_do_not_outlive_a_killed_run(project):
    assert interrupt(project, signal.SIGKILL, "tspec", "run", ".") == -signal.SIGKILL


def test_ctrl_c_under_pytest_leaves_no_worker(project):
    assert interrupt(project, signal.SIGINT, "pytest", "b.yaml") == pytest.ExitCode.INTERRUPTED
