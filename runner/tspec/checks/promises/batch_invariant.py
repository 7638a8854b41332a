"""A row has the same bits, whether it is computed alone or in any batch."""

import torch
from torch import Tensor

from tspec.calls.context import CaseContext
from tspec.check_list import CheckInfo
from tspec.checks.promises._assertions import Function, asserted, write
from tspec.checks.promises._rows import Rows, independent_rows, rows_of
from tspec.checks.promises._verdicts import needs_reference, not_applicable
from tspec.results import Fault
from tspec.saving.script import Script
from tspec.saving.script_helpers import BrokenPromise, other_bits

INFO = CheckInfo(order=200, kinds={"batch_invariant": "a row's bits depend on the batch"})


def run(case: CaseContext) -> Fault | None:
    needs_reference(case)
    rows = _rows(case)
    return asserted(case, assert_batch_invariant, size=rows.size, inputs=rows.inputs, outputs=rows.outputs)


def _rows(case: CaseContext) -> Rows:
    if rows := independent_rows(case, case.variant.promises.get("batch_invariant", ())):
        return rows
    raise not_applicable("The reference has no rows that are independent of each other.")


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
    rows = _rows(script.case)
    write(script, assert_batch_invariant, size=rows.size, inputs=rows.inputs, outputs=rows.outputs)
