"""A row has the same bits, whether it is computed alone or in any batch."""

import torch
from torch import Tensor

from tspec.calls.context import CaseContext, Finding
from tspec.calls.prepared import Prepared
from tspec.check_list import CheckInfo
from tspec.checks._functions import Function
from tspec.checks._probes import Probe, write
from tspec.checks.promises._rows import independent_rows, rows_of
from tspec.checks.promises._verdicts import (
    needs_reference,
    not_applicable,
    tried,
)
from tspec.saving.script import Script
from tspec.saving.script_helpers import BrokenPromise, other_bits

INFO = CheckInfo(kinds={"batch_invariant": "a row's bits depend on the batch"})


def run(case: CaseContext) -> Finding | None:
    needs_reference(case)
    return tried(case, _probe(case))


def _probe(case: Prepared) -> Probe:
    rows = independent_rows(case, case.variant.promises.get("batch_invariant", ()))
    if not rows:
        raise not_applicable("The reference has no rows that are independent of each other.")
    return Probe(assertion=assert_batch_invariant, settings=rows._asdict())


def assert_batch_invariant(
    function: Function, tensors: list[Tensor], size: int, inputs: list[int | None], outputs: list[int | None]
) -> None:
    whole = function(*rows_of(tensors, inputs, list(range(size))))
    whole = [output.clone() for output in whole]
    lengths = sorted({1, 2, 3, 8, 16, 33, size // 2, size - 1} & set(range(1, size)))
    for start, length in [(first, count) for count in lengths for first in (0, size - count)]:
        parts = function(*rows_of(tensors, inputs, list(range(start, start + length))))
        for index, (part, output, dim) in enumerate(zip(parts, whole, outputs, strict=True)):
            if dim is not None and (difference := other_bits(part, torch.narrow(output, dim, start, length))):
                rows = f"row {start} alone" if length == 1 else f"rows {start} to {start + length - 1} alone"
                raise BrokenPromise(
                    f"Output {index} has other bits for {rows} than in a batch of {size}: {difference}."
                )


def script(script: Script) -> None:
    write(script, [_probe(script.case)])
