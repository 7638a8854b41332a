"""Compares `tspec bench` with `torch.utils.benchmark`: python tests/benchmarks/bench_agreement.py"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from torch.utils.benchmark import Timer

ROUNDS = 3
OPS = [("exp", 1, 16), ("exp", 1, 1024), ("sigmoid", 1, 256), ("mm", 2, 64), ("mm", 2, 512)]  # with inputs and size


def by_tspec(folder):
    specs = (
        {"name": f"{op}{size}", "op": f"torch.{op}", "cases": 2}
        | {"inputs": {f"x{number}": {"shape": [size, size]} for number in range(inputs)}}
        for op, inputs, size in OPS
    )
    Path(folder, "ops.yaml").write_text("\n---\n".join(map(json.dumps, specs)))
    command = [sys.executable, "-m", "tspec", "bench", "ops.yaml", "--json", "report.json"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return [spec["timings"][0]["seconds"] for spec in json.loads(Path(folder, "report.json").read_bytes())["specs"]]


def by_torch(op, inputs, size):
    names = {"op": getattr(torch, op), "args": [torch.randn(size, size) for _ in range(inputs)]}
    timer = Timer("op(*args)", globals=names, num_threads=torch.get_num_threads())
    return timer.blocked_autorange(min_run_time=0.5).median


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rounds = [[*zip(by_tspec(folder), [by_torch(*op) for op in OPS], strict=True)] for _ in range(ROUNDS)]
    print("| op | tspec bench | torch.utils.benchmark | ratio |\n| --- | --- | --- | --- |")
    for (op, _, size), pairs in zip(OPS, zip(*rounds, strict=True), strict=True):
        ours, theirs = (statistics.median(times) * 1e6 for times in zip(*pairs, strict=True))
        print(f"| `{op}`, {size} by {size} | {ours:.1f} us | {theirs:.1f} us | {ours / theirs:.2f} |")
