"""Scores tspec and the usual ways of testing on the zoos: python tests/benchmarks/bugs_found.py --help"""

import argparse
import contextlib
import subprocess
import sys
import tempfile

from timing import ZOOS

import tspec


def score(zoo, seed):
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        report = tspec.run(zoo, seed=seed)
    statuses = {spec.name: spec.status for spec in report.specs}
    pairs = [name.removesuffix(".good") for name in statuses if name.endswith(".good")]
    caught = {name for name in pairs if statuses[f"{name}.bad"] == "failed"}
    alarms = {name for name in pairs if statuses[f"{name}.good"] != "passed"}
    print(
        f"{f'tspec, seed {seed}':16} flagged {len(caught)}/{len(pairs)} bugs, {len(alarms)}/{len(pairs)} false alarms, "
        f"told apart {len(caught - alarms)}/{len(pairs)}, {report.seconds:.0f} s",
        *sorted(set(pairs) - (caught - alarms)),
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--zoo", choices=["zoo", "second_zoo"], default="zoo")
    parser.add_argument("--seeds", type=int, default=10, help="how many seeds to score tspec on")
    parser.add_argument("--no-baselines", action="store_true", help="they read only the first zoo's kind of spec")
    options = parser.parse_args()
    if options.zoo == "zoo" and not options.no_baselines:
        subprocess.run([sys.executable, ZOOS / "zoo/_baselines.py", ZOOS / "zoo"], check=True)
    for number in range(options.seeds):
        score(ZOOS / options.zoo, number)
