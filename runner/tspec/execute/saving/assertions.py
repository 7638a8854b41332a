"""The lines with which a saved script checks the op's result."""

from collections.abc import Iterator, Mapping

import torch
from torch import Tensor

from tspec.data.fixtures import named_arguments
from tspec.execute.call import buffer_label, is_contiguous, written_label
from tspec.execute.expectation import Expectation, comparable
from tspec.execute.forms import PLAIN_OBJECTS, device_of
from tspec.execute.judge import Judge
from tspec.execute.output_rules import indexed
from tspec.execute.pairs import data_tensor, rounding_of
from tspec.execute.saving.comparisons import Comparisons, under_tolerance
from tspec.execute.saving.script_helpers import structure, wide
from tspec.execute.saving.script_text import ScriptText, called, indented, leaf_source
from tspec.execute.targets import resolve
from tspec.nesting import leaves
from tspec.spec.model import Output
from tspec.verdict.rounding.auto import allowances_of
from tspec.verdict.structure import label_of


class Assertions:
    def __init__(self, judge: Judge, text: ScriptText) -> None:
        self.judge, self.call, self.text, self.expected = judge, judge.call, text, judge.expected
        self.comparisons = Comparisons(text, on_cpu=judge.subject.device.type == "cpu")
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
            if values.numel() and label not in judge.left_to_check():
                has_width = torch.is_tensor(outputs[label]) or not values.is_floating_point()
                compared[label] = (
                    values if has_width else values.to(dtype if dtype.is_floating_point else torch.float32)
                )
        tolerances = {label: judge.tolerance(self.rules.get(label)) for label in compared}
        under_auto = {label: values for label, values in compared.items() if tolerances[label] is None}
        independent, gradients = not judge.subject.is_own_reference, self.call.gradients
        intervals = allowances_of(under_auto, expected.yardstick, independent=independent, gradients=gradients)
        written = [written_label(operand.path) for operand in self.call.written]
        for label, values in compared.items():
            rule, got = self.rules.get(label), self.sources[label]
            if getattr(outputs[label], "layout", torch.strided) != torch.strided:
                got += ".to_dense()"
            elif getattr(outputs[label], "is_quantized", False):
                got += ".dequantize()"
            if rule and rule.any_tie:
                lines = self._tied(got, values, rule)
            elif stated := tolerances[label]:
                lines = self.comparisons.stated(label, got, values, stated)
            else:
                lines = self.comparisons.within(label, got, values, intervals[label])
            if label in written:  # one that the op also returns has been judged as the result
                yield f"if not any(got is {got} for got in tree_leaves(result)):"
            yield indented(lines) if label in written else "\n".join(lines)
        for label, output in outputs.items():
            if label not in self.ignored and isinstance(output, PLAIN_OBJECTS) and output not in (None, ()):
                yield _holds(self.sources[label], f"== {output!r}")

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
                    yield from under_tolerance("got", stated)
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
            if any(operand.path == name and operand.role == "out" for operand in call.written):
                return f"{text.variable(name)}.detach().cpu()"
            return text.argument(name, call, intact)

        yield f"results = {called(text.target(check), [], named_arguments(resolve(check), source))}"
        yield "for got, expected in pairs_of(results, result):"
        if stated := self.judge.tolerance(None):
            yield indented(under_tolerance("got", stated))
        else:
            slack, of_zeros = rounding_of(call, self.judge.subject.dtype, of_check=True)
            yield f"    allowed = {slack:.3g} * (scale_of(expected) or {of_zeros:.3g} * (scale_of(got) > 0))"
            yield "    assert_near(got, expected, allowed)"


def _holds(value: str, condition: str) -> str:
    return f"assert {value} {condition}, {value}"
