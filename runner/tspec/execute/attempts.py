"""Calls the op under test, with the guards that watch a single call."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy
from torch import Tensor

from tspec.backends.errors import Unsupported
from tspec.data.arguments import Operand, seed_global_generators
from tspec.execute.buffers import Buffer, Copy
from tspec.execute.call import Call, Outcome, buffer_label
from tspec.execute.environment import synchronize
from tspec.execute.errors import Skip, described
from tspec.execute.poison import ZEROS, Poison, PoisonedAllocations
from tspec.execute.subject import Subject
from tspec.results import Fault
from tspec.verdict.structure import shape_fault


class Conditions(NamedTuple):
    """What fills the memory beside the op's tensors, and the memory that it is to write."""

    beside: Poison = Poison()
    fresh: Poison = Poison()


FIRST = Conditions()
SECOND = Conditions(Poison(second=True), Poison(second=True))


class Attempt(NamedTuple):
    outcome: Outcome
    tensors: dict[str, Tensor]  # what the op was given, by path
    fault: Fault | None = None  # it raised, or it damaged memory
    error: BaseException | None = None
    changed_state: Sequence[str] = ()  # the module's parameters and buffers that it changed


class Caller:
    """Makes the calls of one case. They share their buffers, as the steps of a training loop do."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self.waived = subject, subject.variant.waived_guards
        self.buffers: dict[str, Buffer] = {}
        self.attempts: list[Attempt] = []  # kept, so that no later result can be given their memory by chance

    def attempt(self, call: Call, conditions: Conditions = FIRST) -> Attempt:
        subject, watched, tensors = self.subject, [], {}
        beside = ZEROS if "read_outside" in self.waived else conditions.beside
        fresh = ZEROS if "unwritten" in self.waived else conditions.fresh

        def place(operand: Operand) -> Tensor:
            watched.append(guard := self._guarded(operand, fresh if operand.role == "out" else beside))
            tensors[operand.path] = guard.tensor
            return guard.tensor

        subject.reset()
        for operand in call.operands:
            place(operand)
        tracked = {**call.track(tensors), **subject.tracked_parameters(call)} if call.variant.grad else {}
        args, kwargs = call.substituted(call.inputs.values(), call.kwargs, tensors)
        seed_global_generators(call.seed, subject.device)
        if not call.variant.reference or call.variant.check:
            _seed_other_generators(call.seed)
        outcome, fault, error = Outcome(None, {}), None, None
        try:
            with PoisonedAllocations(fresh, subject.device):
                outcome = call.outcome(subject.op(*args, **kwargs), tensors)
                if call.upstream and not (fault := _cannot_differentiate(call, outcome)):
                    call.add_gradients(outcome, tracked, place)
                synchronize(subject.device)
        except Unsupported as reason:
            raise Skip("unsupported", str(reason)) from None
        except SystemExit as exit:
            fault = Fault("crash", f"The op tried to end the process: {described(exit)}")
        except KeyboardInterrupt:
            raise
        except BaseException as raised:  # `pytest.fail` raises no Exception
            fault, error = Fault("exception", described(raised)), raised
        if subject.module is not None:
            for name in subject.compared_buffers:
                outcome.outputs[buffer_label(name)] = subject.module.get_buffer(name).clone()
        for guard in watched:
            for damage in () if fault else guard.damage():
                fault = fault or (None if damage.kind in self.waived else damage)
        self.attempts.append(Attempt(outcome, tensors, fault, error, subject.changed_state()))
        return self.attempts[-1]

    def _guarded(self, operand: Operand, poison: Poison) -> Buffer | Copy:
        if not self.subject.backend.keeps_layouts or operand.values.device.type == "lazy":
            return Copy(operand)
        if operand.role != "in" and not operand.values.numel():  # the op may resize it
            return Copy(operand)
        buffer = self.buffers.get(operand.path)
        if buffer and buffer.fits(operand, poison):
            buffer.fill(operand)
        else:
            buffer = self.buffers[operand.path] = Buffer(operand, poison)
        return buffer


def _seed_other_generators(seed: int) -> None:
    """An op that only a check can judge may draw from these, and would then seem to depend on earlier calls."""
    random.seed(seed)
    numpy.random.seed(seed % 2**32)


def _cannot_differentiate(call: Call, outcome: Outcome) -> Fault | None:
    for label, upstream in call.upstream.items():
        output = outcome.outputs.get(label)
        if not isinstance(output, Tensor):
            return Fault("structure", f"{label} is missing, or is not a tensor, so it has no gradient.")
        if fault := shape_fault(label, output, upstream.values.shape):
            return fault
        if not output.requires_grad and output.numel():
            return Fault("gradient", f"{label} is cut off from autograd, but the reference's has a gradient.")
    return None
