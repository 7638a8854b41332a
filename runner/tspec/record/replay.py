"""Makes a captured call again, on other values, to learn what the op needs of them."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from tspec.calls.poison import Poison, PoisonedAllocations
from tspec.capture.calls import CapturedCall, Snapshot, same_bits
from tspec.nesting import map_leaves
from tspec.verdict.rounding.step import tensors_in


def replay(call: CapturedCall, replaced: Mapping[Snapshot, Tensor], poison: Poison | None = None) -> list[Tensor]:
    """The tensors that it returns, then those that it writes. What an op returns may depend on the grad mode."""
    tensors = {each: replaced.get(each, each.values).to(each.device, copy=True) for each in call.snapshots}

    def given(leaf: Any) -> Any:
        return tensors[leaf] if isinstance(leaf, Snapshot) else None if isinstance(leaf, torch.Generator) else leaf

    args, kwargs = map_leaves(given, (list(call.inputs.values()), call.kwargs))
    _settings_of_a_worker()
    with PoisonedAllocations(poison or Poison(zeros=True), call.device):
        result = call.function(*args, **kwargs)
    call.note_result(result)
    return [tensor.detach() for tensor in (*tensors_in(result), *map(tensors.__getitem__, call.written))]


def mark_outputs(call: CapturedCall, real: list[Tensor]) -> None:
    """A written tensor whose old values make no difference is an `out`."""
    for snapshot in call.written:
        if snapshot.role == "inout" and snapshot.values.numel():
            other = (snapshot.values != 1).to(snapshot.values.dtype)  # differs from it everywhere
            if _are_same(real, replay(call, {snapshot: other})):
                snapshot.role = "out"


def unwritten_outputs(call: CapturedCall, real: list[Tensor]) -> list[bool]:
    """For each tensor that it returns or writes, whether it depends on what was in the memory before."""
    differs = [not same_bits(*pair) for pair in zip(real, replay(call, {}, Poison()), strict=True)]
    varies_anyway = any(differs) and not _are_same(real, replay(call, {}))  # as atomic additions do
    return [is_different and not varies_anyway for is_different in differs]


def _settings_of_a_worker() -> None:
    """In place of what the script has left behind."""
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float32)
    torch.set_default_device(None)
    torch.set_grad_enabled(True)
    torch.set_num_threads(1)


def _are_same(first: list[Tensor], second: list[Tensor]) -> bool:
    return len(first) == len(second) and all(map(same_bits, first, second))
