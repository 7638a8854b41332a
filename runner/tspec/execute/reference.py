"""Runs the reference, to find what is expected of the op."""

import inspect
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from tspec.data.arguments import Operand, seed_global_generators
from tspec.execute.buffers import Buffer
from tspec.execute.call import Call, Outcome, written_label
from tspec.execute.poison import Poison
from tspec.execute.subject import Subject
from tspec.nesting import leaves, map_leaves
from tspec.verdict.preprocess import as_tensor
from tspec.verdict.rounding.precision import is_inexact
from tspec.verdict.rounding.yardstick import Yardstick
from tspec.verdict.structure import is_comparable, label_of

_CPU = torch.device("cpu")


def buffer_label(name: str) -> str:
    return f"Buffer {name}"


class ReferenceCall:
    """The reference, bound to the values of one call."""

    def __init__(self, subject: Subject, call: Call) -> None:
        assert call.variant.reference
        self.subject, self.call, self.stated = subject, call, call.variant.reference
        self.function = subject.reference
        self.device = subject.device if self.stated.same_device else _CPU
        self.args, self.kwargs = self._arguments()
        self.operands = (
            call.operands_in((self.args, self.kwargs)) if call.written or self.stated.takes else call.operands
        )
        self.values = {operand.path: operand.values for operand in self.operands} | subject.state
        self._stand_ins: dict[str, str] | None = None

    def _arguments(self) -> tuple[list[Any], dict[str, Any]]:
        call, takes = self.call, self.stated.takes
        if takes is None:
            args, kwargs = list(call.inputs.values()), call.kwargs
            if call.written and self.stated.target:
                args = [value for value in args if not self._is_out(value)]
                kwargs = {name: value for name, value in kwargs.items() if not self._is_out(value)}
        else:
            state = self.subject.state
            given = {name: _Parameter(name) if name in state else call.arguments.look_up(name) for name in takes}
            by_keyword = {}
            while given and (name := next(reversed(given))) in call.kwargs and _accepts(self.function, name):
                by_keyword[name] = given.pop(name)
            args, kwargs = list(given.values()), by_keyword
        if self.subject.device != self.device:
            args, kwargs = map_leaves(lambda leaf: _CPU if self._is_case_device(leaf) else leaf, (args, kwargs))
        return args, kwargs

    def _is_out(self, value: Any) -> bool:
        operands = self.call.operands_in(value)
        return bool(operands) and all(operand.role == "out" for operand in operands)

    def _is_case_device(self, leaf: Any) -> bool:
        return isinstance(leaf, str | torch.device) and str(leaf).partition(":")[0] == self.subject.device.type

    def copies(self, dtype: torch.dtype | None = None, *, only_narrower: bool = False) -> dict[str, Tensor]:
        """Fresh contiguous tensors, with the floating ones in `dtype` if that is given."""
        copies = {}
        for path, values in self.values.items():
            wanted = values.dtype
            if dtype and is_inexact(values) and not (only_narrower and wanted.to_real().itemsize >= dtype.itemsize):
                wanted = dtype.to_complex() if values.is_complex() else dtype
            copies[path] = values.to(self.device, wanted, copy=True, memory_format=torch.contiguous_format)
        return copies

    def run(self, tensors: dict[str, Tensor]) -> Outcome:
        call, function, state = self.call, self.function, self.subject.state
        tracked = call.track(tensors) if call.variant.grad else {}
        for name in self.subject.tracked_parameters(call):
            tracked[name] = tensors[name].requires_grad_()
        args, kwargs = call.substituted((self.args, self.kwargs), tensors)
        if self.stated.takes:
            args = [tensors[value] if isinstance(value, _Parameter) else value for value in args]
        seed_global_generators(call.case.seed, self.device)
        if isinstance(function, nn.Module):
            result = torch.func.functional_call(function, {name: tensors[name] for name in state}, tuple(args), kwargs)
        else:
            result = function(*args, **kwargs)
        outcome = call.outcome(result, tensors)
        if call.written:
            self._stand_in_for_written(outcome, tensors)
        outcome.outputs.update((buffer_label(name), tensors[name]) for name in self.subject.compared_buffers)
        if call.variant.grad:
            call.add_gradients(outcome, tracked, lambda operand: operand.values.to(self.device, copy=True))
        return outcome

    def _stand_in_for_written(self, outcome: Outcome, tensors: Mapping[str, Tensor]) -> None:
        """Where the reference returns what the op writes, its results stand for the written tensors, in order."""
        if self._stand_ins is None:
            results = [label_of(position) for position, _ in leaves(outcome.result)]
            self._stand_ins = {
                written_label(operand.path): label
                for operand, label in zip(self.call.written, results, strict=False)
                if len(results) == len(self.call.written) and self._is_untouched(operand, tensors)
                if getattr(outcome.outputs[label], "shape", None) == operand.values.shape
            }
        outcome.outputs.update({written: outcome.outputs[label] for written, label in self._stand_ins.items()})

    @staticmethod
    def _is_untouched(operand: Operand, tensors: Mapping[str, Tensor]) -> bool:
        return operand.path not in tensors or tensors[operand.path]._version == 0

    def expectation(self) -> Outcome:
        """The reference's result in the case's dtypes. It raises what the reference does."""
        computes_in = getattr(torch, self.stated.dtype) if self.stated.dtype else None
        try:
            own = self.run(self.copies())
        except Exception:
            narrow = any(is_inexact(values) and values.dtype.to_real().itemsize < 4 for values in self.values.values())
            if not (computes_in or narrow):
                raise
            wider = self.run(self.copies(computes_in or torch.float32, only_narrower=not computes_in))
            return self._cast(wider, computes_in or torch.float32, {})
        return self._cast(self.run(self.copies(computes_in)), computes_in, own.outputs) if computes_in else own

    def _cast(self, outcome: Outcome, computed_in: torch.dtype, own: Mapping[str, Any]) -> Outcome:
        """Casts a wider run down to the dtypes of the `own` run, or else to that of the inputs."""
        floats = [values.dtype for values in self.values.values() if is_inexact(values)]
        usual = self.subject.dtype if self.subject.dtype in floats or not floats else floats[0]
        casts = {}
        for label, output in outcome.outputs.items():
            if isinstance(output, Tensor) and is_inexact(output):
                dtype = getattr(own.get(label), "dtype", None)
                if dtype is None or dtype.to_real() == computed_in == torch.float64:
                    dtype = output.dtype
                    if dtype.to_real() == computed_in and (usual.is_floating_point or usual.is_complex):
                        real = usual.to_real()
                        dtype = torch.promote_types(real, torch.complex32) if output.is_complex() else real
                gradient_of = self.values.get(label.removeprefix("Gradient of "))
                casts[id(output)] = output.detach().to(dtype if gradient_of is None else gradient_of.dtype)
        if self.call.upstream:
            for label, operand in self.call.upstream.items():
                dtype = casts[id(outcome.outputs[label])].dtype
                self.call.upstream[label] = operand._replace(values=operand.values.to(dtype))
        result, outputs = map_leaves(lambda leaf: casts.get(id(leaf), leaf), (outcome.result, outcome.outputs))
        return Outcome(result, outputs)

    @cached_property
    def floating(self) -> dict[str, Tensor]:
        written_only = {operand.path for operand in self.call.written if operand.role == "out"}
        return {
            path: values if values.device == self.device else values.to(self.device)
            for path, values in self.values.items()
            if is_inexact(values) and path not in written_only
        }

    def yardstick(self, expected: Outcome) -> Yardstick:
        def run(replaced: Mapping[str, Tensor]) -> dict[str, Tensor]:
            widest = next((tensor.dtype for tensor in replaced.values() if tensor.dtype == torch.float64), None)
            rest = {path: values for path, values in self.values.items() if path not in replaced}
            tensors = {
                path: values.to(self.device, widest if values.is_floating_point() else None, copy=True)
                for path, values in rest.items()
            }
            return comparable(self.run(tensors | dict(replaced)))

        upstream = {label: operand.values for label, operand in (self.call.upstream or {}).items()}
        variant = self.call.variant
        # The steps of one of torch's ops are its definition. Those of a user's op are what is under test.
        trusted = not self.subject.is_own_reference or str(variant.op).startswith("torch.")
        return Yardstick(self.floating, run, comparable(expected), upstream, variant.allow_tf32, trusted)

    def on_same_layouts(self) -> tuple[Outcome, dict[str, Tensor]]:
        """A run on tensors with the op's strides, to see whether it returns views of them."""
        moved = (operand._replace(values=operand.values.to(self.device)) for operand in self.operands)
        tensors = self.copies() | {operand.path: Buffer(operand, Poison(zeros=True)).tensor for operand in moved}
        return self.run(dict(tensors)), tensors


def comparable(outcome: Outcome) -> dict[str, Tensor]:
    return {label: as_tensor(leaf).detach() for label, leaf in outcome.outputs.items() if is_comparable(leaf)}


class _Parameter(str):
    """The name of a module's parameter among the arguments of a reference that is a function."""


def _accepts(function: Any, keyword: str) -> bool:
    try:
        parameters = inspect.signature(function.forward if isinstance(function, nn.Module) else function).parameters
    except ValueError:
        return True
    return keyword in parameters or any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values())
