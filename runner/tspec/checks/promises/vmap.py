"""The op is right under `torch.vmap`, along any dim."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from tspec.calls.context import CaseContext
from tspec.calls.reference.reference_call import ReferenceCall
from tspec.check_list import CheckInfo
from tspec.checks.promises._trials import Trial, judged, write
from tspec.checks.promises._verdicts import needs_reference, not_applicable
from tspec.results import Fault
from tspec.saving.script import Script
from tspec.torch_internals.pytrees import tree_leaves, tree_map_only

INFO = CheckInfo(order=200, kinds={"vmap": "breaks under vmap"})


def run(case: CaseContext) -> Fault | None:
    needs_reference(case)
    if case.call.written or not any(operand.values.is_floating_point() for operand in case.call.operands):
        raise not_applicable("The op writes to an input, or has no floating one.")
    trials = [(index, trial) for index, trial in enumerate(_trials(case)) if _suits_reference(case, trial)]
    if not trials:
        raise not_applicable("The reference does not run under vmap.")
    return next((fault for index, trial in trials if (fault := judged(case, trial, index))), None)


def _trials(case: CaseContext) -> Iterator[Trial]:
    floats = [operand.path for operand in case.call.operands if operand.values.is_floating_point()]
    for dim in (0, 1, -1):
        yield Trial(f"under vmap along dim {dim}", case, under_vmap, {"dim": dim})
    for only, path in enumerate(floats[:4] if len(floats) > 1 else ()):
        yield Trial(f"under vmap over {path} alone", case, under_vmap, {"dim": 0, "only": only})


def _suits_reference(case: CaseContext, trial: Trial) -> bool:
    assert case.expected
    reference: ReferenceCall = copy.copy(case.expected.reference)
    reference.function = trial.of(reference.function)
    try:
        return not case.call.differing_output(case.expected.outcome, reference.run(reference.copies()))
    except Exception:
        return False


def under_vmap(op: Callable[..., Any], dim: int, only: int | None = None) -> Callable[..., Any]:
    """The op on the last of three samples. All floating tensors are batched, or `only` the one with that number."""

    def mapped(*args: Any, **kwargs: Any) -> Any:
        floats = [leaf for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf) and leaf.is_floating_point()]
        floats = list({id(each): each for each in (floats if only is None else floats[only : only + 1])}.values())
        dims = tuple(each.dim() if dim < 0 else min(dim, each.dim()) for each in floats)
        batches = [
            torch.stack([each.detach() * 0.5, each.detach() * 0.75, each], at)
            for each, at in zip(floats, dims, strict=True)
        ]

        def on_sample(*samples: Tensor) -> Any:
            sample_of = dict(zip(map(id, floats), samples, strict=True))
            own_args, own_kwargs = tree_map_only(Tensor, lambda leaf: sample_of.get(id(leaf), leaf), (args, kwargs))
            return op(*own_args, **own_kwargs)

        return tree_map_only(Tensor, lambda batch: batch[-1], torch.vmap(on_sample, dims)(*batches))

    return mapped


def script(script: Script) -> None:
    write(script, list(_trials(script.case)))
