"""Counts core ATen's ops by how they did: python tests/benchmarks/conformance.py REPORT.json...

Each report is of `tspec run tspec:aten --backend NAME`. An op's overloads and dtypes count together.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import tspec.spec.loading

COLUMNS = ("passed", "partly unsupported", "failed", "unsupported", "error")


def outcome(cases):
    statuses = {case["status"] for case in cases}
    is_refused = any(case["kind"] == "unsupported" for case in cases)
    if found := next((status for status in ("failed", "error") if status in statuses), None):
        return found
    if statuses & {"passed", "xfailed"}:
        return "partly unsupported" if is_refused else "passed"
    return "unsupported"


def ops_by_outcome(report, ops):
    cases = defaultdict(list)
    for spec in report["specs"]:
        if spec["name"] in ops:
            cases[ops[spec["name"]]] += spec["cases"]
    found = {column: [] for column in COLUMNS}
    for op, own in sorted(cases.items()):
        found[outcome(own)].append(op)
    return found


if __name__ == "__main__":
    specs = tspec.spec.loading.load_specs([Path("tspec:aten")])
    ops = {spec.name: str(spec.variants[0].op).split(".")[3] for spec in specs if not spec.variants[0].raises}
    reports = {path: ops_by_outcome(json.loads(Path(path).read_bytes()), ops) for path in sys.argv[1:]}
    print(f"| report | {' | '.join(COLUMNS)} |\n|{' --- |' * (len(COLUMNS) + 1)}")
    for path, found in reports.items():
        print(f"| {path} | {' | '.join(str(len(found[column])) for column in COLUMNS)} |")
    for path, found in reports.items():
        for column in ("failed", "unsupported", "error"):
            print(f"\n{path}, {column}: {', '.join(found[column]) or 'none'}")
