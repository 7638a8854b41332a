"""Times one case: the op, its reference on the same device, and perhaps `torch.compile` of the reference."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from tspec.bench.memory import peak_bytes
from tspec.bench.stopwatch import time_in_turns
from tspec.calls.buffers import refill
from tspec.calls.errors import described, first_line
from tspec.calls.modules import load_state
from tspec.calls.prepared import Prepared
from tspec.calls.reference.reference_call import ReferenceCall
from tspec.execute.executor import Executor
from tspec.nesting import flattened, leaves
from tspec.plan.case import Case
from tspec.results import BOTH_PASSES, FORWARD, Group, Timed, Timing
from tspec.spec.model import Spec


class Measured(NamedTuple):
    timings: list[Timing]
    notes: list[str]


def measure(spec: Spec, case: Case, with_compile: bool) -> Measured | str:
    """The text of an error, if the op raises."""
    measured = Measured([], [])
    try:
        context = Executor(_with_reference_on_the_device(spec), lambda phase: None).prepare(case)
        for passes in (FORWARD, BOTH_PASSES) if context.variant.grad else (FORWARD,):
            with torch.set_grad_enabled(passes == BOTH_PASSES):
                measured.timings.append(_timing(context, passes, with_compile, measured.notes))
    except Exception as error:
        return described(error)
    return measured


def _with_reference_on_the_device(spec: Spec) -> Spec:
    """Here the reference is only timed, so it does no harm if that makes it the op itself."""
    return spec.with_references(lambda stated: replace(stated, same_device=True))


def _timing(context: Prepared, passes: str, with_compile: bool, notes: list[str]) -> Timing:
    case, device = context.planned, context.subject.device
    if with_compile:
        torch.compiler.reset()  # or it would fall back to eager after a few sizes
    contenders = {"op": _op(context)}
    moved = contenders["op"].warm_up()
    for name in ("reference", "compiled")[: 1 + with_compile] if context.variant.reference else ():
        try:
            (contender := _reference(context, compiled=name == "compiled")).warm_up()
            contenders[name] = contender
        except Exception as error:
            what = "the reference" if name == "reference" else "torch.compile of the reference"
            notes.append(f"{what} was not timed, since on {case.device} it raised {first_line(error)}")
    times = time_in_turns({name: (each.call, each.restore) for name, each in contenders.items()}, device)
    timed = {name: Timed(*times[name], peak_bytes(each.call, device)) for name, each in contenders.items()}
    group = Group.of(context.variant.name, case.dtype, case.device, case.backend)
    return Timing(case.id, group, passes, moved, torch.get_num_threads(), **timed)


class _Contender:
    """A function with plain tensors of its own. Where gradients are enabled, each call runs the backward pass too."""

    def __init__(
        self, context: Prepared, function: Callable[..., Any], args: Any, kwargs: Any, state: Mapping[str, Tensor]
    ) -> None:
        self._call, self._function, self._given, self._state = context.call, function, (args, kwargs), state
        self._operands = context.call.operands_in((args, kwargs))
        self._tensors = {
            path: values.new_empty_strided(values.shape, at.strides) for path, values, at, _ in self._operands
        }
        self._backward = torch.is_grad_enabled()
        names = context.subject.tracked_parameters(context.call) if self._backward else ()
        self._parameters = {name: state[name].requires_grad_() for name in names if name in state}
        self._upstream: list[Tensor] = []
        self.restore()
        self._bind()
        # A method of this class would add a tenth to the time of a small op.
        self.call = self._both_passes if self._backward else partial(function, *self._args, **self._kwargs)

    def restore(self) -> None:
        """An op that works in place drifts towards infinities or subnormals, which take another time."""
        for operand in self._operands:
            refill(self._tensors[operand.path], operand.values)

    def warm_up(self) -> int:
        """Lets the function compile and tune itself. Returns the bytes of all the tensors that go in and come out."""
        found = leaves((self.call(), self._tensors, self._state, self._upstream))
        tensors = [leaf for _, leaf in found if isinstance(leaf, Tensor) and leaf.layout == torch.strided]
        rewritten = [operand.values for operand in self._operands if operand.role == "inout"]
        return sum({leaf.data_ptr(): leaf.nbytes for leaf in (*tensors, *rewritten)}.values())

    def _bind(self) -> None:
        tensors = dict(self._tensors)
        self._tracked = [*self._call.track(tensors).values(), *self._parameters.values()] if self._backward else []
        args, self._kwargs = self._call.substituted(*self._given, tensors)
        # A reference that is a function takes a module's parameters by name.
        self._args = [self._state.get(each, each) if isinstance(each, str) else each for each in args]

    def _both_passes(self) -> object:
        if self._call.written:  # a tensor that was written carries the last call's graph
            self._bind()
        result = self._function(*self._args, **self._kwargs)
        found = [result] if isinstance(result, Tensor) else flattened(result or self._args)
        outputs = [leaf for leaf in found if isinstance(leaf, Tensor) and leaf.requires_grad]
        self._upstream = self._upstream or [torch.randn_like(output) for output in outputs]
        return result, torch.autograd.grad(outputs, self._tracked, self._upstream, allow_unused=True)


def _op(context: Prepared) -> _Contender:
    subject, call = context.subject, context.call
    state = {} if subject.module is None else dict(subject.module.named_parameters())
    return _Contender(context, subject.op, list(call.inputs.values()), call.kwargs, state)


def _reference(context: Prepared, *, compiled: bool) -> _Contender:
    subject = context.subject
    reference = ReferenceCall(subject, context.call)
    state: Mapping[str, Tensor] = {name: values.to(subject.device, copy=True) for name, values in subject.state.items()}
    if isinstance(function := reference.function, nn.Module):
        load_state(function, subject.state)
        state = dict(function.named_parameters())
    function = torch.compile(function, dynamic=False) if compiled else function
    return _Contender(context, function, reference.args, reference.kwargs, state)
