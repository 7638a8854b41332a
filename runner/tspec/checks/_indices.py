"""Outputs that hold indices of a tensor, as a spec's `index_of` and `ties: any` describe them."""

from collections.abc import Iterator

import torch
from torch import Tensor

from tspec.calls.call import Call
from tspec.calls.errors import SpecError
from tspec.saving.script import Script
from tspec.saving.script_helpers import wide
from tspec.saving.script_text import called
from tspec.spec.model import Output
from tspec.verdict.preprocess import preprocess


def indexed(rule: Output, call: Call) -> tuple[Tensor, int]:
    assert rule.index_of
    source, dim = torch.atleast_1d(call.arguments.argument(rule.index_of)), call.arguments.along(rule.along)
    if not -source.dim() <= dim < source.dim():
        raise SpecError(f"`along` is {dim}, but {rule.index_of} has the shape {list(source.shape)}.")
    return source, dim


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


def tied_lines(script: Script, got: str, indices: Tensor, rule: Output) -> Iterator[str]:
    """The same rule for a saved script: other indices pass if they pick the same values, and none twice."""
    (source, dim), text = indexed(rule, script.case.call), script.text
    shape = [*indices.shape] if indices.dim() == source.dim() else [*indices.cpu().unsqueeze(dim).shape]
    wanted = wide(indices).reshape(shape) % source.shape[dim]
    yield f"got = wide({got}).reshape({shape}) % {source.shape[dim]}"
    yield f"expected = {text.tensor('picked', wide(source).gather(dim, wanted))}"
    yield called("assert_near", [f"{text.tensor('indexed', wide(source))}.gather({dim}, got)", "expected"])
    if wanted.sort(dim).values.diff(dim=dim).all():
        yield f"assert got.sort({dim}).values.diff(dim={dim}).all(), 'an index is repeated'"
