"""Small specs of a doubling op, for the tests of the engine and its front ends."""

import time

import psutil
import yaml

OPS = """
import ctypes, os, pathlib, signal, subprocess, sys, time
import torch

libc = ctypes.PyDLL(None)  # its calls keep the GIL, as a kernel's do

def double(x):
    return x * 2

def right(x):
    return x + x

def wrong_from_3(x):
    return x * (3 if len(x) >= 3 else 2)

def at_3(fault):
    def op(x):
        if len(x) == 3:
            fault()
        return x + x
    return op

def hang():
    libc.sleep(600)

def announce_and_hang():
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    pathlib.Path(os.environ["ANNOUNCE"]).write_text(str(child.pid))
    hang()

segfaults = at_3(lambda: ctypes.string_at(0))
hangs = at_3(hang)
announces = at_3(announce_and_hang)
"""


def spec(op, sizes=(1, 2, 3, 4), **keys):
    """One case for each size, unless `keys` say otherwise."""
    base = {
        "op": f"ops.py:{op}",
        "reference": "ops.py:double",
        "dims": {"N": sizes if isinstance(sizes, str) else list(sizes)},
        "inputs": {"x": {"shape": ["N"]}},
        "layout": "contiguous",
        "values": "normal",
        "tolerance": "exact",
    }
    return yaml.safe_dump(base | keys, sort_keys=False)


def verdicts(report):
    return {case["id"]: case["status"] for spec in report["specs"] for case in spec["cases"]}


def statuses(outcome, name):
    return [case["status"] for case in outcome.cases(name)]


def wait_until(condition, seconds=120):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.02)


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
