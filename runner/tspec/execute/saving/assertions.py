"""The lines with which a saved script checks the op's result."""

import math
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor

from tspec.data.fixtures import named_arguments
from tspec.execute.call import buffer_label, written_label
from tspec.execute.expectation import Expectation, comparable
from tspec.execute.forms import PLAIN_OBJECTS, device_of
from tspec.execute.judge import Judge
from tspec.execute.output_rules import indexed
from tspec.execute.pairs import data_tensor, rounding_of
from tspec.execute.saving.folder import is_contiguous
from tspec.execute.saving.script_helpers import structure, wide
from tspec.execute.saving.script_text import ScriptText, called, leaf_source
from tspec.execute.targets import resolve
from tspec.nesting import leaves, map_leaves
from tspec.spec.model import Output, Stated
from tspec.verdict.rounding.auto import allowances_of
from tspec.verdict.rounding.precision import is_inexact
from tspec.verdict.structure import label_of

_METRICS = {
    "l1": "distance({got}, expected).sum() <= {limit!r}",
    "mse": "not distance({got}, expected).square().mean() > {limit!r}",
    "snr_db": "distance({got}, expected).norm() * 10 ** ({limit!r} / 20) <= size_of(expected).norm()",
}


class Assertions:
    def __init__(self, judge: Judge, text: ScriptText) -> None:
        self.judge, self.call, self.text, self.expected = judge, judge.call, text, judge.expected
        listed = judge.variant.outputs
        # The script's expression for each output, and the spec's entry for it, by label.
        if self.expected:
            self.rules = judge.rules(self.expected.outcome)
            self.sources = {label_of(at): leaf_source(at) for at, _ in leaves(self.expected.outcome.result)}
        else:
            self.rules = {label_of((index,)): rule for index, rule in enumerate(listed)}
            self.sources = {label: f"tree_leaves(result)[{index}]" for index, label in enumerate(self.rules)}
        self.sources |= {written_label(operand.path): text.variable(operand.path) for operand in self.call.written}
        self.sources |= {buffer_label(name): f"module.get_buffer({name!r})" for name in judge.subject.compared_buffers}
        self.sources |= {label: f"gradients[{index}]" for index, label in enumerate(self.call.gradients)}
        self.ignored = [label for label, rule in self.rules.items() if rule.ignore]

    def unignored(self) -> list[str]:
        if not self.ignored:
            return ["result"]
        returned = self.expected.outcome.returned if self.expected else self.rules
        return [self.sources[label] for label in returned if label not in self.ignored]

    def of_form(self, kind: str) -> Iterator[str]:
        if kind == "structure":
            yield from self._structure()
            return
        for label, values in self._expected_values().items() if self.expected else ():
            got, is_tensor = (
                self.sources[label],
                self.expected and torch.is_tensor(self.expected.outcome.outputs[label]),
            )
            if label in self.call.gradients:
                continue
            if kind == "shape":
                yield _holds(f"torch.as_tensor({got}).shape", f"== {tuple(values.shape)}")
            elif kind == "dtype" and (is_tensor or values.dtype == self.judge.subject.dtype):
                yield _holds(f"getattr({got}, 'dtype', {values.dtype})", f"== {values.dtype}")
        for label, rule in self.rules.items():
            yield from self._rule_of_form(f"torch.as_tensor({self.sources[label]})", rule)
        if kind == "device":
            device = device_of(self.call, "", self.judge.subject.device)
            yield f"for got in tree_leaves([{', '.join(self.unignored())}]):"
            yield f"    assert not torch.is_tensor(got) or got.device.type == {device.type!r}, got.device"
        elif kind == "shape":  # perhaps that of a pair
            yield from self._of_spec()

    def _structure(self) -> Iterator[str]:
        variant = self.judge.variant
        if not self.expected:
            yield _holds("len(tree_leaves(result))", f"{'>=' if variant.check else '=='} {len(variant.outputs)}")
            for source in self.unignored():
                yield _holds(f"structure({source})", "!= 'NoneType'")
        elif not self.ignored:
            yield _holds("structure(result)", f"== {structure(self.expected.outcome.result)!r}")
        else:
            yield _holds("len(tree_leaves(result))", f"== {len(self.expected.outcome.returned)}")
            for label in self.expected.outcome.returned:
                if label not in self.ignored:
                    wanted = structure(self.expected.outcome.outputs[label])
                    yield _holds(f"structure({self.sources[label]})", f"== {wanted!r}")

    def _rule_of_form(self, got: str, rule: Output) -> Iterator[str]:
        if rule.shape is not None:
            yield _holds(f"{got}.shape", f"== {self.call.arguments.sizes(rule.shape, 'an output')}")
        if rule.max_rank is not None:
            yield _holds(f"{got}.dim()", f"<= {rule.max_rank}")
        if rule.dtype:
            yield _holds(f"{got}.dtype", f"== torch.{rule.dtype}")
        if rule.index_of:
            yield _holds(f"{got}.dtype", "in (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)")

    def of_values(self) -> Iterator[str]:
        for label, rule in self.rules.items():
            if rule.index_of:
                source, dim = indexed(rule, self.call)
                size = source.shape[dim]
                yield f"got = wide({self.sources[label]})"
                yield f"assert ((got >= -{size}) & (got < {size})).all(), f'an index is out of range: {{got}}'"
        if self.expected:
            yield from self._of_reference(self.expected)
        yield from self._of_spec()

    def _expected_values(self) -> dict[str, Tensor]:
        assert self.expected
        found = self.expected.from_float64 or comparable(self.expected.outcome)
        return {label: values for label, values in found.items() if label not in self.ignored}

    def _of_reference(self, expected: Expectation) -> Iterator[str]:
        judge, outputs, dtype = self.judge, expected.outcome.outputs, self.judge.subject.dtype
        compared = {}
        for label, values in self._expected_values().items():
            is_returned_too = label not in expected.outcome.returned and self._is_checked_as_result(label)
            if values.numel() and label not in judge.left_to_check() and not is_returned_too:
                has_width = torch.is_tensor(outputs[label]) or not values.is_floating_point()
                compared[label] = (
                    values if has_width else values.to(dtype if dtype.is_floating_point else torch.float32)
                )
        tolerances = {label: judge.tolerance(self.rules.get(label)) for label in compared}
        under_auto = {label: values for label, values in compared.items() if tolerances[label] is None}
        independent, gradients = not judge.subject.is_own_reference, self.call.gradients
        intervals = allowances_of(under_auto, expected.yardstick, independent=independent, gradients=gradients)
        for label, values in compared.items():
            rule, got = self.rules.get(label), self.sources[label]
            if rule and rule.any_tie:
                yield from self._tied(got, values, rule)
            elif stated := tolerances[label]:
                yield f"expected = {self.text.tensor(label, values.cpu())}"
                yield from _under_stated(got, stated)
            else:
                yield from self._under_auto(label, values.cpu(), *intervals[label])
        for label, output in outputs.items():
            if label not in self.ignored and isinstance(output, PLAIN_OBJECTS) and output not in (None, ()):
                yield _holds(self.sources[label], f"== {output!r}")

    def _is_checked_as_result(self, label: str) -> bool:
        """A written input that stands for a result which the check decides on."""
        outputs = self.expected.outcome.outputs if self.expected else {}
        return any(outputs[label] is outputs[other] for other in self.judge.left_to_check())

    def _under_auto(self, label: str, own: Tensor, centre: Tensor, radius: Tensor) -> Iterator[str]:
        if is_inexact(own):  # agreeing with the reference is no fault, also where the exact result is not finite
            radius = radius.masked_fill(~centre.isfinite() & wide(own).isfinite(), math.inf)
            narrow = centre.to(torch.complex64 if centre.is_complex() else torch.float32)
            centre = narrow if ((narrow - centre).abs().nan_to_num(0) <= radius / 10).all() else centre
        else:
            centre, radius = own, radius + (centre - wide(own)).abs() * (centre != wide(own).double())
        yield f"expected = {self.text.tensor(label, centre)}"
        if radius.max() <= 1.05 * radius.min():
            yield f"assert_near({self.sources[label]}, expected, allowed={float(radius.max()):.3g})"
            return
        if radius.numel() <= 256:
            radius = torch.tensor(map_leaves(lambda size: float(f"{size:.3g}"), radius.tolist()), dtype=torch.float64)
        yield f"allowed = {self.text.tensor(f'{label} allowed', radius)}"
        yield f"assert_near({self.sources[label]}, expected, allowed)"

    def _tied(self, got: str, indices: Tensor, rule: Output) -> Iterator[str]:
        """Other indices pass if they pick the same values, and none twice."""
        source, dim = indexed(rule, self.call)
        shape = [*indices.shape] if indices.dim() == source.dim() else [*indices.cpu().unsqueeze(dim).shape]
        wanted = wide(indices).reshape(shape) % source.shape[dim]
        yield f"got = wide({got}).reshape({shape}) % {source.shape[dim]}"
        yield f"expected = {self.text.tensor('picked', wide(source).gather(dim, wanted))}"
        yield called("assert_near", [f"{self.text.tensor('indexed', wide(source))}.gather({dim}, got)", "expected"])
        if wanted.sort(dim).values.diff(dim=dim).all():
            yield f"assert got.sort({dim}).values.diff(dim={dim}).all(), 'an index is repeated'"

    def _of_spec(self) -> Iterator[str]:
        """The expected `data`, and the `check`."""
        dtype = self.judge.subject.dtype
        for label, rule in self.rules.items():
            if rule.data is not None:
                known = self.expected and self.expected.outcome.outputs[label]
                like = getattr(torch, rule.dtype) if rule.dtype else known.dtype if torch.is_tensor(known) else dtype
                data = data_tensor(self.call, rule, torch.int64)
                if rule.any_tie:
                    yield from self._tied(self.sources[label], data, rule)
                    continue
                rounding = rounding_of(self.call, like, of_check=False)
                yield f"expected = {self.text.tensor(label, data)}"
                yield f"got = {self.sources[label]}"
                if stated := self.judge.tolerance(rule):
                    yield from _under_stated("got", stated)
                else:
                    allowed = rounding.tolerance(data.to(torch.complex128)).atol
                    yield f"assert_near(got, expected, 0 if wide(got).dtype == torch.int64 else {allowed:.3g})"
        if self.judge.variant.check:
            yield from self._of_check()

    def _of_check(self) -> Iterator[str]:
        call, check, text = self.call, self.judge.variant.check, self.text
        assert check
        is_bare = self.judge.subject.device.type == "cpu" and not call.variant.grad
        intact = [each.path for each in call.operands if is_bare and each.role == "in" and is_contiguous(each)]

        def source(name: str) -> str:
            if name == "result":
                return "result" if is_bare else "tree_map_only(Tensor, lambda leaf: leaf.detach().cpu(), result)"
            if name == "expected" and self.expected:
                result = self.expected.outcome.result
                return text.value(dict(result) if isinstance(result, Mapping) else result, call)
            return text.argument(name, call, intact)

        yield f"results = {called(text.target(check), [], named_arguments(resolve(check), source))}"
        yield "for got, expected in pairs_of(results):"
        if stated := self.judge.tolerance(None):
            yield from (f"    {line}" for line in _under_stated("got", stated))
        else:
            slack, of_zeros = rounding_of(call, self.judge.subject.dtype, of_check=True)
            yield f"    allowed = {slack:.3g} * (scale_of(expected) or {of_zeros:.3g} * (scale_of(got) > 0))"
            yield "    assert_near(got, expected, allowed)"


def _holds(value: str, condition: str) -> str:
    return f"assert {value} {condition}, {value}"


def _under_stated(got: str, stated: Stated) -> Iterator[str]:
    if stated.rtol is not None:
        relative = f" + {stated.rtol!r} * size_of(expected)" if stated.rtol else ""
        yield f"assert_near({got}, expected, allowed={stated.atol!r}{relative})"
    if stated.ulps is not None:
        yield f"assert_near({got}, expected, allowed={stated.ulps!r} * ulp(expected, like={got}))"
    for name, condition in _METRICS.items():
        if (limit := getattr(stated, name)) is not None:
            yield f"assert {condition.format(got=got, limit=limit)}, 'wrong values by {name}'"
