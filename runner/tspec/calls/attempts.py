"""Calls the op under test, on tensors in guarded memory, and keeps what the checks need to see of each call."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy
from torch import Tensor

from tspec.backends.errors import Unsupported
from tspec.calls.buffers import Buffer, Copy
from tspec.calls.call import Call, Outcome, buffer_label
from tspec.calls.devices import synchronize
from tspec.calls.errors import Skip
from tspec.calls.poison import ZEROS, Poison, PoisonedAllocations
from tspec.calls.subject import Subject
from tspec.data.arguments import Operand, seed_global_generators
from tspec.plan.phase import Phase


class Conditions(NamedTuple):
    """What fills the memory beside the op's tensors, and the memory that it is to write."""

    beside: Poison = Poison()
    fresh: Poison = Poison()


FIRST = Conditions()
SECOND = Conditions(Poison(second=True), Poison(second=True))


class Attempt(NamedTuple):
    """One call of the op, forward and backward."""

    outcome: Outcome
    tensors: dict[str, Tensor]  # what the op was given, by path
    placed: Sequence[Buffer | Copy]  # the memory of those tensors
    error: BaseException | None  # what it raised
    changed_state: Sequence[str]  # the module's parameters and buffers that it changed


class Caller:
    """Makes the calls of one case. They share their buffers, as the steps of a training loop do."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self.waived = subject, subject.variant.waived_guards
        self.buffers: dict[str, Buffer] = {}
        self.attempts: list[Attempt] = []  # kept, so that no later result can be given their memory by chance

    def attempt(self, call: Call, conditions: Conditions = FIRST) -> Attempt:
        subject, placed, tensors = self.subject, [], {}
        beside = ZEROS if "read_outside" in self.waived else conditions.beside
        fresh = ZEROS if "unwritten" in self.waived else conditions.fresh

        def place(operand: Operand) -> Tensor:
            placed.append(memory := self._memory_for(operand, fresh if operand.role == "out" else beside))
            tensors[operand.path] = memory.tensor
            return memory.tensor

        subject.on_phase(Phase.OP)
        subject.reset()
        for operand in call.operands:
            place(operand)
        tracked = {**call.track(tensors), **subject.tracked_parameters(call)} if call.variant.grad else {}
        args, kwargs = call.substituted(call.inputs.values(), call.kwargs, tensors)
        seed_global_generators(call.seed, subject.device)
        if not call.variant.reference or call.variant.check:
            # An op that only a check can judge may draw from these, and would then seem to depend on earlier calls.
            random.seed(call.seed)
            numpy.random.seed(call.seed % 2**32)
        outcome, error = Outcome(None, {}), None
        try:
            with PoisonedAllocations(fresh, subject.device):
                outcome = call.outcome(subject.op(*args, **kwargs), tensors)
                if call.upstream and _can_differentiate(call, outcome):
                    call.add_gradients(outcome, tracked, place)
                synchronize(subject.device)
        except Unsupported as reason:
            raise Skip("unsupported", str(reason)) from None
        except KeyboardInterrupt:
            raise
        except BaseException as raised:  # `pytest.fail` and `sys.exit` raise no Exception
            error = raised
        if subject.module is not None:
            for name in subject.compared_buffers:
                outcome.outputs[buffer_label(name)] = subject.module.get_buffer(name).clone()
        self.attempts.append(Attempt(outcome, tensors, placed, error, subject.changed_state()))
        subject.on_phase(Phase.REFERENCE)
        return self.attempts[-1]

    def _memory_for(self, operand: Operand, poison: Poison) -> Buffer | Copy:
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


def _can_differentiate(call: Call, outcome: Outcome) -> bool:
    """Where it cannot, a check says why."""
    pairs = ((outcome.outputs.get(label), upstream.values) for label, upstream in call.upstream.items())
    return all(
        isinstance(output, Tensor) and output.shape == upstream.shape and (output.requires_grad or not output.numel())
        for output, upstream in pairs
    )
