"""The lines with which a saved script checks the op's result."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from tspec.data.fixtures import named_arguments
from tspec.data.ordinals import from_ordinals, to_ordinals
from tspec.execute.call import gradient_label, output_rules, written_label
from tspec.execute.judge import Judge
from tspec.execute.reference import buffer_label, comparable
from tspec.execute.saving.script_helpers import structure, wide
from tspec.execute.saving.script_text import ScriptText, leaf_source
from tspec.execute.targets import resolve
from tspec.nesting import leaves
from tspec.spec.model import Output, Stated
from tspec.verdict.rounding.auto import allowances_of
from tspec.verdict.rounding.precision import is_inexact
from tspec.verdict.structure import label_of

_METRICS = {
    "l1": "{distance}.sum() <= {limit!r}",
    "mse": "{distance}.square().mean() <= {limit!r}",
    "snr_db": "{distance}.norm() * 10 ** ({limit!r} / 20) <= wide(expected).abs().double().nan_to_num(0, 0, 0).norm()",
}


def output_sources(judge: Judge, text: ScriptText) -> dict[str, str]:
    """The script's expression for each output, by label."""
    call, subject = judge.call, judge.subject
    sources = {label_of(at): leaf_source(at) for at, _ in leaves(judge.expected.result if judge.expected else None)}
    sources |= {written_label(operand.path): text.variable(operand.path) for operand in call.written}
    sources |= {buffer_label(name): f"module.get_buffer({name!r})" for name in subject.compared_buffers}
    paths = [op.path for op in call.operands if op.role != "out" and call.wants_gradient(op.path, op.values)]
    for index, path in enumerate([*paths, *subject.tracked_parameters(call)]):
        sources[gradient_label(path)] = f"gradients[{index}]"
    return sources


def reference_assertions(judge: Judge, text: ScriptText, with_values: bool) -> Iterator[str]:
    if not judge.expected:
        return
    rules, sources = output_rules(judge.call, judge.expected.result), output_sources(judge, text)
    if not any(rule.ignore for rule in rules.values()):
        yield f"assert structure(result) == {structure(judge.expected.result)!r}, result"
    expected = {
        label: values
        for label, values in (judge.wider_run() or comparable(judge.expected)).items()
        if label in sources and not rules.get(label, Output()).ignore
    }
    for label, values in expected.items():
        got = f"torch.as_tensor({sources[label]})"
        if isinstance(judge.expected.outputs[label], Tensor):
            got = sources[label]
            yield f"assert getattr({got}, 'dtype', {values.dtype}) == {values.dtype}, {got}.dtype"
            if not with_values:
                kind = judge.device_of(label).type
                yield f"assert not torch.is_tensor({got}) or {got}.device.type == {kind!r}, {got}.device"
        yield f"assert torch.as_tensor({sources[label]}).shape == {tuple(values.shape)}, {got}.shape"
    if with_values:
        compared = {label: values for label, values in expected.items() if values.numel() and judge.compares(label)}
        yield from _value_assertions(judge, text, compared, rules, sources)


def _value_assertions(
    judge: Judge, text: ScriptText, expected: dict[str, Tensor], rules: dict[str, Output], sources: dict[str, str]
) -> Iterator[str]:
    tolerances = {label: judge.tolerance(rules.get(label, Output())) for label in expected}
    under_auto = {label: values for label, values in expected.items() if tolerances[label] is None}
    independent = not judge.subject.is_own_reference
    intervals = allowances_of(under_auto, judge.yardstick, independent=independent, gradients=judge.gradients)
    for label, values in expected.items():
        got, rule = sources[label], rules.get(label, Output())
        if rule.any_tie and rule.index_of:
            source, dim = wide(judge.call.arguments.argument(rule.index_of)), judge.call.arguments.along(rule.along)
            lift = f".unsqueeze({dim})" if values.dim() < source.dim() else ""
            picked = source.gather(dim, (values.unsqueeze(dim) if lift else values).long() % source.shape[dim])
            got = f"{text.tensor(label, source)}.gather({dim}, wide({got}){lift} % {source.shape[dim]})"
            yield f"assert_near({label!r}, {got}, {text.tensor(label, picked)}, 0)"
        elif stated := tolerances[label]:
            yield from stated_assertions(text, label, got, values, stated)
        else:
            centre, radius = intervals[label]
            yield f"expected = {text.tensor(label, centre if is_inexact(values) else values)}"
            yield f"allowed = {text.tensor(f'{label} allowed', radius)}"
            yield f"assert_near({label!r}, {got}, expected, allowed)"


def stated_assertions(text: ScriptText, label: str, got: str, values: Tensor, stated: Stated) -> Iterator[str]:
    yield f"expected = {text.tensor(label, values.cpu())}"
    if stated.rtol is not None:
        allowed = f"{stated.atol!r} + {stated.rtol!r} * wide(expected).abs().double().nan_to_num(0, 0, 0)"
        yield f"assert_near({label!r}, {got}, expected, {allowed})"
    if stated.ulps is not None:
        size = wide(values).abs().to(values.dtype.to_real())
        farthest = wide(from_ordinals(to_ordinals(size) + math.floor(stated.ulps), size.dtype))
        radius = (farthest - wide(size)).double().nan_to_num(0, 0, 0)
        yield f"assert_near({label!r}, {got}, expected, {text.tensor(f'{label} allowed', radius)})"
    for name, condition in _METRICS.items():
        if (limit := getattr(stated, name)) is not None:
            yield f"assert {condition.format(distance=f'distance({got}, expected)', limit=limit)}, {name!r}"


def rule_assertions(judge: Judge, text: ScriptText) -> Iterator[str]:
    """What the spec's `outputs` add. Without a reference, the structure of the result is not known here."""
    arguments, rules = judge.call.arguments, judge.variant.outputs
    if rules:
        yield "results = tree_leaves(result)"
        yield f"assert len(results) >= {len(rules)}, result"
    for index, rule in enumerate(rules):
        got = f"torch.as_tensor(results[{index}])"
        if rule.shape is not None:
            yield f"assert {got}.shape == {arguments.sizes(rule.shape, 'an output')}, {got}.shape"
        if rule.max_rank is not None:
            yield f"assert {got}.dim() <= {rule.max_rank}, {got}.shape"
        if rule.dtype:
            yield f"assert {got}.dtype == torch.{rule.dtype}, {got}.dtype"
        if rule.index_of:
            size = torch.atleast_1d(arguments.argument(rule.index_of)).shape[arguments.along(rule.along)]
            yield f"assert not {got}.is_floating_point() and ((-{size} <= {got}) & ({got} < {size})).all(), {got}"
        if rule.data is not None:
            data = torch.tensor(rule.data)
            data = (
                torch.tensor(rule.data, dtype=judge.subject.dtype)
                if is_inexact(data) and judge.subject.dtype.is_floating_point
                else data
            )
            yield f"assert {got}.shape == {tuple(data.shape)}, {got}.shape"
            yield from stated_assertions(
                text, f"Output {index}", got, data, judge.tolerance(rule) or judge.at_scale_of(data, rule)
            )


def check_assertions(judge: Judge, text: ScriptText) -> Iterator[str]:
    check = judge.variant.check
    if not check:
        return

    def source(name: str) -> str:
        if name == "result":
            return "tree_map_only(Tensor, lambda leaf: leaf.detach().cpu(), result)"
        value: Any = (
            judge.expected.result if name == "expected" and judge.expected else judge.call.arguments.look_up(name)
        )
        return text.value(value)

    given = ", ".join(f"{name}={value}" for name, value in named_arguments(resolve(check), source).items())
    stated, like = (
        judge.tolerance(Output()),
        torch.ones(1, dtype=judge.subject.dtype if judge.subject.dtype.is_floating_point else None),
    )
    if stated and stated.rtol is not None:
        allowed = f"{stated.atol!r} + {stated.rtol!r} * wide(pair[1]).abs()"
    else:
        allowed = f"{judge.at_scale_of(like, Output()).atol!r} * (wide(pair[1]).abs().max() or 1)"
    yield f"for pair in pairs_of({text.target(check)}({given})):"
    yield "    assert wide(pair[0]).shape == wide(pair[1]).shape, pair"
    yield f"    assert_near('A pair of the check', pair[0], wide(pair[1]), {allowed})"
