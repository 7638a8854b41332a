"""Times whole processes side by side."""

import compileall
import os
import subprocess
import sys
import time
from pathlib import Path

import tspec

ZOOS = Path(__file__).parent.parent
BIN = Path(sys.executable).parent

# An installed package has its bytecode, as torch and pytest do; an editable one may not.
compileall.compile_dir(Path(tspec.__file__).parent, quiet=1)


def run(command, folder, statuses=(0,)):
    """The wall time in seconds, and the peak memory in MB of the largest process."""
    start = time.perf_counter()
    process = subprocess.Popen([BIN / command[0], *map(str, command[1:])], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode in statuses, f"{command} exited with {process.returncode}"
    return seconds, usage.ru_maxrss / 1024


def best(commands, folder, rounds=3, statuses=(0,)):
    """The least wall time of each command. They take turns, so that a slow spell of the machine hits them all."""
    times = [[run(command, folder, statuses)[0] for command in commands] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def row(work, ours, peer_name, peer):
    print(f"| {work} | {ours:.2f} s | {peer_name} | {peer:.2f} s | {peer / ours:.1f}x |", flush=True)
