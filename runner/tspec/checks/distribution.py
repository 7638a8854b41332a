"""Under `tolerance: distribution`, the op's draws are distributed as the reference's are, and are as independent."""

import copy
import inspect
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from tspec.calls.call import Outcome
from tspec.calls.context import CaseContext, Finding
from tspec.calls.errors import Skip, described
from tspec.calls.poison import Poison
from tspec.calls.prepared import Prepared
from tspec.calls.reference.other_dtypes import expected_outcome
from tspec.calls.reference.reference_call import ReferenceCall
from tspec.check_list import CheckInfo
from tspec.checks import _statistics
from tspec.checks._statistics import rounds_of_calls, strongest_difference, watched_part
from tspec.plan.phase import Phase
from tspec.results import Fault, Headroom
from tspec.saving.script import Script
from tspec.saving.script_text import called, indented
from tspec.spec.backends import capabilities_of
from tspec.spec.model import Distribution
from tspec.verdict.preprocess import as_tensor
from tspec.verdict.stated import judge_stated
from tspec.verdict.structure import is_comparable

INFO = CheckInfo(kinds={"values": "wrong values"}, needs=("result", "form"))

_ROUNDINGS = 2  # of the narrowest dtype, in one margin
_LEAST_SLACK = 1e-4  # in wide dtypes the order of a sum matters more than one rounding
_NO_SEED = "\nEvery call gave the same result. If an argument is its seed, put `seed` in that argument's name."

Draw = Callable[[], list[Tensor]]


class _Unusable(Exception):
    """A later call of the op gave nothing that can be compared."""


def run(case: CaseContext) -> Finding | Fault | None:
    """Leaves its outputs out of the pairs, so that they are not compared element by element too."""
    pairs = dict(case.pairs or {})
    drawn = {label: pairs.pop(label)[1] for label in list(pairs) if _is_drawn(case, label)}
    if not drawn:
        return None
    weight, words, last = 0.0, "", []
    if slacks := _slacks(case, drawn):
        draw_op = _draws_of_op(case, slacks)
        try:
            weight, words = strongest_difference(draw_op, _draws_of_reference(case, slacks), slacks)
            last = [torch.cat(draw_op()) for _ in range(8 * (weight > 1))]
        except _Unusable as problem:
            return Fault("values", str(problem))
    compared = {}
    for label, wanted in drawn.items():
        judged = judge_stated(wanted, wanted)
        compared[label] = judged._replace(comparison=judged.comparison._replace(headroom=Headroom(0, weight, 0)))
    if weight <= 1:
        return Finding(None, compared, pairs=pairs)
    inputs, kwargs = case.call.inputs, case.call.kwargs
    may_hide_a_seed = any(map(_can_be_a_seed, (inputs | kwargs).values())) and not _seeds_among(inputs, kwargs)
    hint = _NO_SEED if may_hide_a_seed and all(each.equal(last[0]) for each in last) else ""
    fault = Fault("values", f"{words} (tolerance: distribution){hint}", is_statistical=True)
    return Finding(fault, compared, pairs=pairs)


def _is_drawn(case: Prepared, label: str) -> bool:
    rule = case.rules.get(label)
    return isinstance(((rule and rule.tolerance) or case.variant.tolerance).rule(case.planned.dtype), Distribution)


def _slacks(case: Prepared, drawn: Mapping[str, Tensor]) -> dict[str, float]:
    """For each output that is not empty, the relative error that rounding explains."""

    def slack_of(dtype: torch.dtype) -> float:
        return _ROUNDINGS * torch.finfo(dtype).eps if dtype.is_floating_point or dtype.is_complex else 0

    of_inputs = slack_of(case.subject.dtype) if case.subject.dtype.itemsize > 1 else 0
    return {
        label: slack_of(wanted.dtype) and max(slack_of(wanted.dtype), of_inputs, _LEAST_SLACK)
        for label, wanted in drawn.items()
        if wanted.numel()
    }


def _draws_of_op(case: CaseContext, labels: Iterable[str]) -> Draw:
    """The generators run on from call to call, since an op that does not advance them repeats its draws."""
    call, caller, first = copy.copy(case.call), copy.copy(case.caller), case.attempt.outcome
    seeds = _seeds_among(call.inputs, call.kwargs)
    if capabilities_of(call.case.backend).exports and not all(map(torch.is_tensor, seeds.values())):
        raise Skip("unsupported", f"{call.case.backend} would export the op again for each seed. Make it a tensor.")
    op = with_new_seeds(case.subject.op, list(seeds), random.Random(call.seed))
    shapes = {label: as_tensor(first.outputs[label]).shape for label in labels}
    caller.buffers = {}  # the first call's tensors are still to be checked

    def draw() -> list[Tensor]:
        caller.attempts = []
        attempt = caller.attempt(call, op=op)
        call.reseeds = False
        if attempt.error:
            raise _Unusable(f"With other random numbers, the op raised {described(attempt.error)}")
        for label, shape in shapes.items():
            if not is_comparable(output := attempt.outcome.outputs.get(label)) or as_tensor(output).shape != shape:
                raise _Unusable(f"With other random numbers, {label} no longer has the shape {list(shape)}.")
        return _watched(attempt.outcome, labels)

    return draw


def _draws_of_reference(case: Prepared, labels: Iterable[str]) -> Draw:
    call, chance = copy.copy(case.call), random.Random(f"reference {case.call.seed}")
    reference = ReferenceCall(case.subject, call)
    given = [name for name, value in call.inputs.items() if any(value is each for each in reference.args)]
    names = reference.stated.takes or given
    places = list(_seeds_among(dict(zip(names, reference.args, strict=False)), reference.kwargs))

    def draw() -> list[Tensor]:
        case.subject.on_phase(Phase.REFERENCE)
        call.seed = chance.getrandbits(32)
        reseed = with_new_seeds(lambda *args, **kwargs: (list(args), kwargs), places, chance, reference.device)
        reference.args, reference.kwargs = reseed(*reference.args, **reference.kwargs)
        return _watched(expected_outcome(reference), labels)

    return draw


def _watched(outcome: Outcome, labels: Iterable[str]) -> list[Tensor]:
    return [watched_part(as_tensor(outcome.outputs[label])) for label in labels]


def _seeds_among(positional: Mapping[str, Any], keywords: Mapping[str, Any]) -> dict[int | str, Any]:
    """The arguments that are whole numbers and have `seed` in their name, by position or by keyword."""
    named: list[tuple[int | str, str, Any]] = [(at, *item) for at, item in enumerate(positional.items())]
    named += [(name, name, value) for name, value in keywords.items()]
    return {place: value for place, name, value in named if "seed" in name.lower() and _can_be_a_seed(value)}


def _can_be_a_seed(value: object) -> bool:
    return type(value) is int or (isinstance(value, Tensor) and value.dtype in (torch.int32, torch.int64))


def with_new_seeds(function: Any, places: list[Any], chance: random.Random, device: Any = None) -> Any:
    """The function, with a new seed in each call for its arguments at these positions or keywords."""

    def seed_like(old: Any) -> Any:
        if not torch.is_tensor(old):
            return chance.getrandbits(31)
        seeds = torch.tensor([chance.getrandbits(31) for _ in range(old.numel())], dtype=old.dtype)
        return seeds.reshape(old.shape).to(device or old.device)

    def reseeded(*args: Any, **kwargs: Any) -> Any:
        new_args = [seed_like(value) if at in places else value for at, value in enumerate(args)]
        return function(
            *new_args, **{key: seed_like(value) if key in places else value for key, value in kwargs.items()}
        )

    return reseeded


def script(script: Script) -> None:
    """The script has the reference's draws in its file of tensors, and calls only the op."""
    case, call = script.case, script.case.call
    assert case.expected
    outputs = case.expected.outcome.outputs.items()
    slacks = _slacks(
        case,
        {
            label: as_tensor(output)
            for label, output in outputs
            if is_comparable(output) and _is_drawn(case, label) and not case.ignores(label)
            if not case.expected.outcome.is_also_returned(label)
        },
    )
    draw = _draws_of_reference(case, slacks)
    draws = [draw() for _ in range(sum(rounds_of_calls(sum(map(len, draw())))))]
    stored = [script.text.tensor("draws", torch.stack(output)) for output in zip(*draws, strict=True)]
    if places := list(_seeds_among(call.inputs, call.kwargs)):
        script.start.append(f"chance = random.Random({call.seed})")
        script.calls.transform(lambda op: f"with_new_seeds({op}, {places}, chance)")
    source = inspect.getsource(_statistics)
    script.start.append(source[source.index("# A case makes") :] + "\n")
    script.calls_twice = False

    def in_a_function(lines: list[str]) -> Iterator[str]:
        refill = list(script.calls.tensors(call, Poison(), calls=2)) if call.written else []
        outputs = ", ".join(script.sources[label] for label in slacks)
        body = [*refill, *lines, f"return [watched_part(got) for got in [{outputs}]]"]
        yield f"\n\ndef draw_op():\n{indented(body)}\n\n"
        yield f"draws = {called('zip', stored)}"
        yield f"weight, words = {called('strongest_difference', ['draw_op', 'draws.__next__', repr(slacks)])}"
        yield "assert weight <= 1, words"

    script.around_call = in_a_function
