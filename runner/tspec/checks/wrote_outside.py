"""The op writes nothing beside its tensors, or between their elements."""

import torch
from torch import Tensor

from tspec.calls.buffers import Buffer, refill
from tspec.calls.context import CaseContext
from tspec.check_list import CheckInfo
from tspec.results import Fault
from tspec.saving.script import Script

INFO = CheckInfo(order=20, kinds={"wrote_outside": "wrote beside a tensor"}, is_guard=True, grave=("wrote_outside",))


def run(case: CaseContext) -> Fault | None:
    for memory in case.attempt.placed:
        if isinstance(memory, Buffer) and not memory.is_unchanged:
            restored, (path, values, geometry, _) = memory.words.clone(), memory.operand
            refill(memory.view(restored), memory.view(memory.before))
            if not torch.equal(restored, memory.before):
                changed = (restored.view(torch.uint8) != memory.before.view(torch.uint8)).nonzero()
                start = memory.address - memory.words.data_ptr()
                first, last = ((int(at) - start) // values.itemsize for at in (changed[0], changed[-1]))
                return Fault(
                    "wrote_outside",
                    f"The op wrote beside {path}, which has the shape {list(values.shape)} and strides"
                    f" {geometry.strides}: from {first} to {last} elements after its start.",
                )
    return None


def script(script: Script) -> None:
    script.guard_all_tensors()
    for operand in filter(script.calls.is_placed, script.case.call.given):
        script.assert_unchanged(operand.path, "beside", "it wrote beside")


def beside(tensor: Tensor) -> list[int]:
    """The bytes of the buffer that a tensor was placed in, with zeros where its elements are."""
    buffer: Tensor = vars(tensor)["buffer"].clone()
    start = 512 // tensor.itemsize + tensor.storage_offset()
    refill(buffer.view(tensor.dtype).as_strided(tensor.shape, tensor.stride(), start), torch.zeros_like(tensor))
    return buffer.tolist()
