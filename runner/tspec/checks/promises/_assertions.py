"""For the promises that compare the op with itself. Its result on the case's own tensors has passed the other checks.

Each has an assertion: a function of the op, of the case's tensors and of some settings, which raises BrokenPromise. The
op is handed to it as a function of those tensors alone. A saved script holds the assertion's source.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from tspec.calls.context import CaseContext
from tspec.calls.devices import synchronize
from tspec.calls.errors import Skip
from tspec.calls.reference.reference_call import ReferenceCall
from tspec.checks.promises._verdicts import not_tried, raised
from tspec.data.arguments import seed_global_generators
from tspec.plan.phase import Phase
from tspec.results import Fault
from tspec.saving.script import Script
from tspec.saving.script_helpers import BrokenPromise, is_near
from tspec.saving.script_text import called, indented
from tspec.torch_internals.pytrees import tree_leaves

Function = Callable[..., list[Tensor]]  # takes the case's tensors in order, and gives those of the result


def tensors_of(case: CaseContext) -> list[Tensor]:
    return [operand.values.clone(memory_format=torch.contiguous_format) for operand in case.call.operands]


def op_function(case: CaseContext) -> Function:
    call, subject = case.call, case.subject

    def function(*tensors: Tensor) -> list[Tensor]:
        by_path = {operand.path: tensor for operand, tensor in zip(call.operands, tensors, strict=True)}
        args, kwargs = call.substituted(call.inputs.values(), call.kwargs, by_path)
        subject.on_phase(Phase.OP)
        seed_global_generators(call.seed, subject.device)
        return _tensors_in(case, call.outcome(subject.op(*args, **kwargs), by_path).result)

    return function


def reference_function(case: CaseContext) -> Function:
    """Without a backward pass, and on copies."""
    call = copy.copy(case.call)
    call.variant = replace(call.variant, grad=False)
    reference = ReferenceCall(case.subject, call)

    def function(*tensors: Tensor) -> list[Tensor]:
        given = reference.copies()
        for operand, tensor in zip(call.operands, tensors, strict=True):
            if operand.path in given:
                given[operand.path] = tensor.to(given[operand.path].device, copy=True)
        return _tensors_in(case, reference.run(given).result)

    return function


def _tensors_in(case: CaseContext, result: Any) -> list[Tensor]:
    kept = [leaf for index, leaf in enumerate(tree_leaves(result)) if index not in _ignored(case)]
    return [leaf for leaf in kept if isinstance(leaf, Tensor)]


def _ignored(case: CaseContext) -> list[int]:
    returned = case.expected.outcome.returned if case.expected else case.rules
    return [index for index, label in enumerate(returned) if case.ignores(label)]


def asserted(case: CaseContext, assertion: Callable[..., None], *, trial: int = 0, **settings: Any) -> Fault | None:
    try:
        with torch.no_grad():
            assertion(op_function(case), tensors_of(case), **settings)
        synchronize(case.subject.device)
    except BrokenPromise as broken:
        with torch.no_grad():
            first, second = ([each.clone() for each in op_function(case)(*tensors_of(case))] for _ in range(2))
        if not all(map(is_near, first, second)):
            raise not_tried("The op gives another result in each call, so no two can be compared.") from None
        return Fault(case.planned.promise, str(broken), trial=trial)
    except Skip:
        raise
    except Exception as error:
        return raised(case, error)._replace(trial=trial)
    finally:
        case.subject.on_phase(Phase.REFERENCE)
    return None


def write(script: Script, assertion: Callable[..., None], **settings: Any) -> None:
    case, text = script.case, script.text
    names = ", ".join(text.variable(operand.path) for operand in case.call.operands)
    given = {name: text.value(value, case.call) for name, value in settings.items()}
    ignored = _ignored(case)
    leaves = (
        f"[got for at, got in enumerate(tree_leaves(result)) if at not in {ignored}]"
        if ignored
        else "tree_leaves(result)"
    )

    def lines(forward: list[str]) -> Iterator[str]:
        yield f"\n\ndef function({names}):\n    torch.manual_seed({case.call.seed})"
        yield indented([*forward, f"return [got for got in {leaves} if torch.is_tensor(got)]"])

    script.with_backward, script.around_call = False, lines
    asserting = called(assertion.__name__, ["function", f"[got.detach() for got in [{names}]]"], given)
    script.after_call("\n\nwith torch.no_grad():", indented([asserting]))
