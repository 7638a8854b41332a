"""One call's arguments, and the steps of a call that the op and the reference have in common."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tspec.data.arguments import Arguments, Operand
from tspec.execute.errors import SpecError
from tspec.nesting import Position, leaves, map_leaves
from tspec.verdict.rounding.precision import is_inexact
from tspec.verdict.structure import label_of, labelled


class Outcome(NamedTuple):
    result: Any
    outputs: dict[str, Any]  # by label: the result's leaves, then written inputs, buffers and gradients


def written_label(path: str) -> str:
    return f"Written input {path}"


def gradient_label(path: str) -> str:
    return f"Gradient of {path}"


class Call:
    def __init__(self, arguments: Arguments) -> None:
        self.arguments, self.variant, self.case = arguments, arguments.variant, arguments.case
        self.inputs, self.kwargs = arguments.passed(self.variant.inputs), arguments.passed(self.variant.kwargs)
        self.operands = self.operands_in((*self.inputs.values(), *self.kwargs.values()))
        self.written = [operand for operand in self.operands if operand.role in ("inout", "out")]
        self.upstream: dict[str, Operand] | None = None  # by the label of its output; set by the first backward pass
        self.positions: dict[str, Position] = {}  # where in the result each of those outputs is

    def operands_in(self, values: Any) -> list[Operand]:
        known = self.arguments.operands
        return list({id(leaf): known[id(leaf)] for _, leaf in leaves(values) if id(leaf) in known}.values())

    def substituted(self, values: Any, tensors: Mapping[str, Tensor]) -> Any:
        """The values with each operand replaced by the tensor of its path."""
        known = self.arguments.operands
        return map_leaves(lambda leaf: tensors[known[id(leaf)].path] if id(leaf) in known else leaf, values)

    def wants_gradient(self, path: str, tensor: Tensor) -> bool:
        grad = self.variant.grad
        if not grad or not is_inexact(tensor) or tensor.itemsize == 1:
            return False
        return grad is True or any(path == name or path.startswith(f"{name}.") for name in grad)

    def track(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """Puts tensors that require gradients in place of those that should. Returns the leaves, by path."""
        tracked = {}
        for path, _, _, role in self.operands:
            if path in tensors and role != "out" and self.wants_gradient(path, tensor := tensors[path]):
                if role == "in":
                    tensors[path] = tracked[path] = tensor.detach().requires_grad_()
                else:  # autograd lets nothing write to a leaf
                    tracked[path] = tensor.detach().clone().requires_grad_()
                    tensors[path] = tensor.detach().copy_(tracked[path])
        return tracked

    def outcome(self, result: Any, tensors: Mapping[str, Tensor]) -> Outcome:
        written = {operand.path: tensors[operand.path] for operand in self.written if operand.path in tensors}
        if result is None and written:
            result = tuple(written.values()) if len(written) > 1 else next(iter(written.values()))
        outputs = {"Output 0": result} if isinstance(result, Tensor) else labelled(result)
        outputs.update((written_label(path), tensor) for path, tensor in written.items())
        return Outcome(result, outputs)

    def add_gradients(
        self, outcome: Outcome, tracked: Mapping[str, Tensor], place: Callable[[Operand], Tensor]
    ) -> None:
        """`place` makes the tensor to pass for an upstream gradient."""
        if self.upstream is None:
            self.upstream = self._draw_upstream(outcome, tracked)
        outputs = [outcome.outputs[label] for label in self.upstream]
        upstream = [place(operand) for operand in self.upstream.values()]
        gradients = torch.autograd.grad(outputs, list(tracked.values()), upstream, allow_unused=True)
        for (path, leaf), gradient in zip(tracked.items(), gradients, strict=True):
            outcome.outputs[gradient_label(path)] = torch.zeros_like(leaf) if gradient is None else gradient

    def _draw_upstream(self, outcome: Outcome, tracked: Mapping[str, Tensor]) -> dict[str, Operand]:
        rules = output_rules(self, outcome.result)
        self.positions = labels = {
            label: position
            for position, leaf in leaves(outcome.result)
            if isinstance(leaf, Tensor) and leaf.requires_grad
            if (label := label_of(position)) not in rules or not rules[label].ignore
        }
        if not tracked or not labels:
            lacking = (
                "no output of the reference depends on them" if tracked else "no floating input or parameter has one"
            )
            raise SpecError(f"`grad` asks for gradients, but {lacking}.")
        return {label: self.arguments.upstream(index, outcome.outputs[label]) for index, label in enumerate(labels)}


def output_rules(call: Call, result: Any) -> dict[str, Any]:
    """The spec's `outputs` entry for each label. Entries go by leaf, or else by the result's own items."""
    rules = call.variant.outputs
    if not rules:
        return {}
    positions = [position for position, _ in leaves(result)]
    items = list(dict.fromkeys(position[:1] for position in positions))
    if len(rules) > len(items):
        return dict(zip(map(label_of, positions), rules, strict=False))
    by_item = dict(zip(items, rules, strict=False))
    return {label_of(position): by_item[position[:1]] for position in positions if position[:1] in by_item}
