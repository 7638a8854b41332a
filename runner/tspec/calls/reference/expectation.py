"""What the reference says that the op should give. A large case is computed in blocks of rows, where it can be."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, replace
from functools import cached_property, partial
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from tspec.calls.call import Outcome
from tspec.calls.reference.other_dtypes import expected_outcome
from tspec.calls.reference.reference_call import ReferenceCall, comparable
from tspec.calls.reference.row_split import Split, find_split
from tspec.calls.subject import Subject
from tspec.nesting import leaves, map_leaves
from tspec.verdict.rounding.blocks import Block, Rows, SummedRuns
from tspec.verdict.rounding.precision import is_inexact, wide_dtype
from tspec.verdict.rounding.reference_runs import ReferenceRuns

_WORTH_SPLITTING = 1 << 20  # elements of the inputs
_splits: WeakKeyDictionary[Subject, tuple[str, Split | None]] = WeakKeyDictionary()  # the last one of each


class Expectation:
    def __init__(self, reference: ReferenceCall) -> None:
        """Runs the reference, and raises what it does."""
        self.reference = reference
        self.split = _split_of(reference) if reference.call.elements >= _WORTH_SPLITTING else None
        self.outcome = self._outcome_in_blocks(self.split) if self.split else expected_outcome(reference)

    @cached_property
    def runs(self) -> ReferenceRuns:
        """Those of the whole case at once."""
        return self.reference.runs(self.outcome)

    def blocks(self) -> Iterator[Block]:
        """Together they give every element of every output once."""
        if not self.split:
            yield Block(self.runs, dict.fromkeys(self.runs.outputs, Rows()), {})
            return
        yield from _row_blocks(self.reference, self.outcome, self.split)
        if sums := {label: Rows() for label, axis in self.split.outputs.items() if axis is None}:
            yield Block(self._summed_runs, sums, {})

    @cached_property
    def _summed_runs(self) -> SummedRuns:
        assert self.split
        whole = self.reference.runs(self.outcome)
        sums = {label: whole.outputs[label] for label, axis in self.split.outputs.items() if axis is None}
        given = {each.name: getattr(whole, each.name) for each in fields(whole) if each.init}
        blocks = partial(_row_blocks, self.reference, self.outcome, self.split)  # a method would keep this alive
        return replace(SummedRuns(**given), outputs=sums, origins=self.split.origins, blocks=blocks)

    def _outcome_in_blocks(self, split: Split) -> Outcome:
        call, sample = self.reference.call, split.sample_outcome
        if not call.upstream:
            call.positions, call.gradients = split.sample.call.positions, split.sample.call.gradients
            for index, label in enumerate(split.sample.call.upstream):
                like = sample.outputs[label].new_empty(()).expand(_whole_shape(split, label))
                call.upstream[label] = call.arguments.upstream(index, like)
        joined = _joined(split, lambda inputs, outputs: expected_outcome(self.reference.part(inputs, outputs)).outputs)
        wholes = {id(sample.outputs[label]): tensor for label, tensor in joined.items()}
        result, outputs = map_leaves(lambda leaf: wholes.get(id(leaf), leaf), (sample.result, sample.outputs))
        return Outcome(result, outputs, sample.returned)

    @cached_property
    def from_float64(self) -> dict[str, Tensor] | None:
        """Where the op is its own reference, what is expected is its float64 result, rounded."""
        if not self.reference.subject.is_own_reference:
            return None
        own = comparable(self.outcome)
        floats = [tensor for tensor in (*self.reference.values.values(), *own.values()) if is_inexact(tensor)]
        if all(tensor.dtype.to_real().itemsize == 8 for tensor in floats):
            return None
        if self.split:
            part = self.reference.part
            return _joined(self.split, lambda inputs, rows: part(inputs, rows).runs(self.outcome, rows).exact.values)
        exact = self.runs.exact
        return {label: values.to(own[label].dtype) for label, values in exact.values.items()} if exact.is_wide else None


def _split_of(reference: ReferenceCall) -> Split | None:
    arguments = [getattr(leaf, "shape", leaf) for _, leaf in leaves((reference.args, reference.kwargs))]
    key = repr((reference.device, arguments))
    if _splits.get(reference.subject, ("",))[0] != key:
        _splits[reference.subject] = key, find_split(reference)
    split, variant = _splits[reference.subject][1], reference.call.variant
    if not split or split.rows_in_block == split.rows:
        return None
    # A sum of rounded parts differs from the reference's own sum, and only `auto` allows for that.
    has_sums = any(axis is None and is_inexact(split.sample_outcome.outputs[at]) for at, axis in split.outputs.items())
    is_auto = not (variant.tolerance.of(reference.call.case.dtype) or variant.outputs or variant.check)
    return split if is_auto or not has_sums else None


def _row_blocks(reference: ReferenceCall, outcome: Outcome, split: Split) -> Iterator[Block]:
    for inputs, outputs in split.blocks():
        runs = reference.part(inputs, outputs).runs(outcome, outputs)
        runs.origins = split.origins
        yield Block(runs, outputs, inputs)


def _whole_shape(split: Split, label: str) -> list[int]:
    sizes = enumerate(split.sample_outcome.outputs[label].shape)
    return [split.rows if axis == split.outputs[label] else size for axis, size in sizes]


def _joined(
    split: Split, compute: Callable[[Mapping[str, Rows], Mapping[str, Rows]], Mapping[str, Tensor]]
) -> dict[str, Tensor]:
    """Each output of the whole case, in the reference's own dtype, from what `compute` gives for each block."""
    samples = split.sample_outcome.outputs
    labels = {id(samples[label]): label for label in reversed(list(split.outputs))}  # one tensor may have two labels
    wholes = {}
    for label in labels.values():
        like = samples[label]
        if split.outputs[label] is not None:
            wholes[label] = like.new_empty(_whole_shape(split, label))
        else:
            wholes[label] = torch.zeros_like(like, dtype=wide_dtype(like.dtype) if is_inexact(like) else None)
    for inputs, outputs in split.blocks():
        parts = compute(inputs, outputs)
        for label, whole in wholes.items():
            part = parts[label].detach()
            outputs[label].of(whole).copy_(part) if label in outputs else whole.add_(part)
    wholes = {label: whole.to(samples[label].dtype) for label, whole in wholes.items()}
    return {label: wholes[labels[id(samples[label])]] for label in split.outputs}
