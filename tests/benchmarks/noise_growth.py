"""Finds the library's ops whose noisy runs grow faster than they do: python tests/benchmarks/noise_growth.py

Each dim of a spec is made ten times as large in turn. The cost of a run is the number of elements that its steps make.
"""

from contextlib import suppress
from pathlib import Path

import torch

from tspec.execute.executor import Executor
from tspec.plan.cases import plan_cases
from tspec.spec.loading import load_specs
from tspec.torch_internals.dispatcher import OpMode
from tspec.verdict.rounding.step import tensors_in

LIBRARY = Path(__file__).parents[2] / "specs"
MOST_ELEMENTS = 100_000


class Counting(OpMode):
    elements = 0

    def handle(self, op, args, kwargs):
        result = op(*args, **kwargs)
        self.elements += 0 if op.is_view else sum(tensor.numel() for tensor in tensors_in(result))
        return result


def overhead(executor, case):
    """The cost of a noisy run over that of the exact one, with its inputs."""
    context = executor.prepare(case)
    assert context.call.elements <= MOST_ELEMENTS
    context = context.with_expectation()
    runs = context.expected.runs
    runs.noisy(0)  # which also tries each step, once
    with Counting() as noisy:
        runs.noisy(1)
    with Counting() as exact:
        runs.edited(lambda *_: None)
    return noisy.elements / exact.elements


def larger(case):
    for name, size in case.dims.items():
        grown = size * 10 if isinstance(size, int) else (*size[:-1], *(each * 10 for each in size[-1:]))
        yield name, case._replace(dims={**case.dims, name: grown})


if __name__ == "__main__":
    torch.set_num_threads(1)
    tried = 0
    for spec in load_specs([LIBRARY / "aten", LIBRARY / "fused"]):
        executor, firsts = Executor(spec, lambda phase: None), {}
        for case in plan_cases(spec):
            if case.dtype == "float32":
                firsts.setdefault(spec.variants[case.variant].op, case)
        for op, case in firsts.items():
            for name, grown in larger(case):
                with suppress(Exception):  # the larger dim may not suit the op
                    before, after = overhead(executor, case), overhead(executor, grown)
                    tried += 1
                    if after > 3 * before:
                        print(f"{op}, {name} x 10: {before:.0f} times the exact run, and then {after:.0f}", flush=True)
    print(f"{tried} dims were tried")
