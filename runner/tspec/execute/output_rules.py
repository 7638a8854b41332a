"""What a spec's `outputs` entry adds to the comparison."""

import torch
from torch import Tensor

from tspec.execute.call import Call
from tspec.execute.errors import SpecError
from tspec.results import Fault
from tspec.spec.model import Output
from tspec.verdict.preprocess import preprocess
from tspec.verdict.structure import dtype_fault, shape_fault, tensor_dim_has_index, tensor_has_rank_smaller_or_equal_to


def constrains(rule: Output) -> bool:
    return any(value is not None for value in (rule.shape, rule.dtype, rule.max_rank, rule.index_of, rule.data))


def rule_fault(label: str, output: Tensor, rule: Output, call: Call) -> Fault | None:
    if rule.shape is not None and (fault := shape_fault(label, output, call.arguments.sizes(rule.shape, label))):
        return fault
    if rule.max_rank is not None and not tensor_has_rank_smaller_or_equal_to(output, rule.max_rank):
        return Fault("shape", f"{label} has rank {output.dim()} (shape {list(output.shape)}), above {rule.max_rank}.")
    if rule.dtype and (fault := dtype_fault(label, output, getattr(torch, rule.dtype))):
        return fault
    return _index_fault(label, output, rule, call) if rule.index_of else None


def indexed(rule: Output, call: Call) -> tuple[Tensor, int]:
    assert rule.index_of
    source, dim = torch.atleast_1d(call.arguments.argument(rule.index_of)), call.arguments.along(rule.along)
    if not -source.dim() <= dim < source.dim():
        raise SpecError(f"`along` is {dim}, but {rule.index_of} has the shape {list(source.shape)}.")
    return source, dim


def _index_fault(label: str, output: Tensor, rule: Output, call: Call) -> Fault | None:
    if output.is_floating_point() or output.is_complex() or output.dtype == torch.bool:
        return dtype_fault(label, output, torch.int64)
    source, dim = indexed(rule, call)
    for index in map(int, output.long().aminmax()) if output.numel() else ():
        if not tensor_dim_has_index(source, dim, index):
            return Fault(
                "values",
                f"{label} holds the index {index}, but dim {dim} of {rule.index_of} has size {source.shape[dim]}.",
            )
    return None


def with_ties_settled(actual: Tensor, expected: Tensor, rule: Output, call: Call) -> Tensor:
    """The actual indices, with the expected ones wherever both pick equal values and none is picked twice."""
    source, dim = indexed(rule, call)
    if not actual.numel():
        return actual
    source = preprocess(source)
    got, wanted = (torch.atleast_1d(indices.cpu().long() % source.shape[dim]) for indices in (actual, expected))
    if got.dim() == source.dim() - 1 or (not actual.dim() and source.dim() == 2):
        got, wanted = (indices.reshape(actual.shape).unsqueeze(dim) for indices in (got, wanted))
    if got.dim() != source.dim():
        raise SpecError(f"`ties: any` needs indices with the shape of {rule.index_of}, but for dim {dim}.")
    first, second = source.gather(dim, got), source.gather(dim, wanted)
    tied = (first == second) | (first.isnan() & second.isnan())
    repeats = [(indices.sort(dim).values.diff(dim=dim) == 0).any(dim, keepdim=True) for indices in (got, wanted)]
    tied &= ~repeats[0] | repeats[1]
    return torch.where(tied.reshape(actual.shape), expected.cpu(), actual.cpu())
