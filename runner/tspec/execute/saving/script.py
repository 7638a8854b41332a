"""A script that shows a fault without tspec, with only the calls and assertions that its kind needs."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from tspec.execute.aliasing import views_of
from tspec.execute.call import Call
from tspec.execute.judge import Judge
from tspec.execute.poison import Poison
from tspec.execute.refusals import without_unnamed_layouts
from tspec.execute.saving.assertions import Assertions
from tspec.execute.saving.folder import Folder, is_contiguous
from tspec.execute.saving.script_calls import ScriptCalls
from tspec.execute.saving.script_file import names_in, script_file
from tspec.execute.saving.script_text import ScriptText
from tspec.results import CaseResult
from tspec.spec.model import Raises
from tspec.verdict.rounding.precision import slack_of

_OF_FORM = ("structure", "shape", "dtype", "device")
_OF_POISON = ("read_outside", "unwritten")
_OF_VALUES = ("values", "check", "state", *_OF_POISON)
_OF_BUFFERS = ("wrote_outside", "crash", *_OF_POISON)
_MAY_RAISE = ("exception", "gradient", "crash", "timeout", *_OF_POISON)
_GONE = 'print("The fault is gone.")'
_RETURNED = 42  # an exit status that an op is unlikely to choose


def script_text(judge: Judge, earlier: Sequence[Call], result: CaseResult, folder: Folder) -> str:
    subject = judge.subject
    backend = [] if subject.is_eager else [subject.backend.script]
    text = ScriptText(folder, names_in("\n".join(backend)))
    lines = list(_Script(judge, text, result).lines(earlier))
    return script_file(result.message, backend, "\n".join([*text.imports, *lines]), folder.tensor_file)


class _Script:
    def __init__(self, judge: Judge, text: ScriptText, result: CaseResult) -> None:
        self.judge, self.subject, self.call, self.text, self.kind = judge, judge.subject, judge.call, text, result.kind
        # An op that ignores strides reads between the elements too, and is reported as giving wrong values.
        guarded = self.kind in _OF_BUFFERS or (self.kind in _OF_VALUES and bool(self.call.case.layouts))
        guarded |= not judge.variant.waived_guards.isdisjoint(_OF_BUFFERS)
        self.calls, self.assertions = ScriptCalls(self.subject, text, guarded=guarded), Assertions(judge, text)
        self.is_exit = self.kind == "crash" and "SIG" not in result.message.partition("\n")[0]

    def lines(self, earlier: Sequence[Call]) -> Iterator[str]:
        repeats = (self.call.case.repeat and not self.call.variant.raises) or self.kind in _OF_POISON
        calls = len(earlier) + 1 + repeats
        if self.is_exit:
            yield "\nif os.fork():  # the op ends its process, perhaps with the status 0"
            yield f"    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]) != {_RETURNED})"
        yield from self.calls.set_up(self.call, calls=calls)
        if self.kind == "aliasing" and calls > 1:
            yield "earlier = []"
        for other in earlier:
            yield "\n# An earlier call."
            yield from self.calls.tensors(other, Poison(), calls=calls)
            yield "with suppress(Exception):"
            yield _indented([*self.calls.forward(other), *self.calls.backward(other), *self._kept(other)])
        yield ""
        yield from self._judged_call(Poison(), calls)
        if repeats:
            yield "\n# The same call again, with other bytes in the memory that it is not to read."
            yield from self._kept(self.call)
            if self.kind in _OF_VALUES:
                yield f"earlier = tree_map_only(Tensor, wide, {self._results(self.call)})"
            yield from self._judged_call(Poison(second=True), calls)
        yield _GONE + (f"\nsys.exit({_RETURNED})" if self.is_exit else "")

    def _results(self, call: Call) -> str:
        written = [self.text.variable(operand.path) for operand in call.written if operand.role == "out"]
        results = [*self.assertions.unignored(), *written, *(["gradients"] if call.upstream else [])]
        return f"tree_leaves({results[0] if len(results) == 1 else '[' + ', '.join(results) + ']'})"

    def _kept(self, call: Call) -> list[str]:
        return [f"earlier += {self._results(call)}"] if self.kind == "aliasing" else []

    def _judged_call(self, poison: Poison, calls: int) -> Iterator[str]:
        call, kind = self.call, self.kind
        yield from self.calls.tensors(call, poison, calls=calls)
        watched = list(self._watched()) if kind in ("changed_input", "wrote_outside") else []
        yield from (before for before, _ in watched)
        yield from self._conditions(poison)
        if call.variant.raises:
            yield from _expecting(call.variant.raises, self.calls.forward(call))
            return
        yield from self._refusable(
            [*self.calls.forward(call), *(() if kind in _OF_FORM else self.calls.backward(call))]
        )
        if kind in _OF_FORM:
            yield from self.assertions.of_form(kind)
            return
        if call.variant.grad and not self.judge.expected:
            yield "for got in tree_leaves(result):\n    if getattr(got, 'requires_grad', False):"
            yield "        got.backward(torch.randn_like(got), retain_graph=True)"
        yield from (after for _, after in watched)
        if kind == "aliasing":
            yield from self._aliasing_assertions(calls)
        elif kind in _OF_VALUES and poison.second:
            yield f"for got, expected in zip({self._results(call)}, earlier):\n    if torch.is_tensor(got):"
            yield f"        assert_near(got, expected, {4 * slack_of(self.subject.dtype):.3g} * scale_of(expected))"
            yield "    elif isinstance(got, int | float):\n        assert_near(got, expected)"
        elif kind in _OF_VALUES:
            yield from self.assertions.of_values()

    def _refusable(self, lines: list[str]) -> Iterator[str]:
        """To refuse a layout that the spec did not name is one way to mend a wrong result on it."""
        call = self.call
        if self.kind in _MAY_RAISE or not without_unnamed_layouts(call.variant, call.case):
            yield from lines
            return
        odd = [
            self.text.variable(each.path)
            for each in (*call.operands, *call.upstream.values())
            if not is_contiguous(each)
        ]
        copies = [f"{name} = {name}.clone(memory_format=torch.contiguous_format)" for name in odd]
        yield f"try:\n{_indented(lines)}\nexcept Exception:  # it may refuse this layout, if it takes the same contiguous"
        yield _indented([*copies, *lines, _GONE, "sys.exit()"])

    def _conditions(self, poison: Poison) -> Iterator[str]:
        variant = self.call.variant
        if "unwritten" in variant.waived_guards and self.subject.device.type == "cpu":
            yield "fill_new_memory(junk=False)"
        elif self.kind == "unwritten" and self.subject.device.type == "cpu":
            yield f"fill_new_memory(junk={not poison.second})"
        elif self.kind == "unwritten":
            yield f"torch.use_deterministic_algorithms({not poison.second}, warn_only=True)  # torch.empty gives NaN"
        if self.kind == "timeout":
            yield f"faulthandler.dump_traceback_later({variant.timeout!r}, exit=True)"
        yield f"torch.manual_seed({self.call.seed})"
        if self.kind in _OF_VALUES and (variant.check or not variant.reference):
            yield f"random.seed({self.call.seed})\nnumpy.random.seed({self.call.seed % 2**32})"

    def _watched(self) -> Iterator[tuple[str, str]]:
        """For each tensor that the op may have damaged, a line for before the call and one for after it."""
        for operand in (*self.call.operands, *self.call.upstream.values()):
            name = self.text.variable(operand.path)
            old = self.text.variable(f"{operand.path}_before", ("before", operand.path))
            if self.kind == "wrote_outside" and self.calls.is_placed(operand):
                blank = f"refill({name}, torch.zeros_like({name}))"
                saved = f"{old} = place(torch.zeros_like({name}), {name}.stride(), {name}.storage_offset(), "
                saved += f"filler=int({name}.buffer[0]))"
                yield saved, f"{blank}\nassert torch.equal({name}.buffer, {old}.buffer), 'the op wrote beside {name}'"
            elif self.kind == "changed_input" and operand.role == "in":
                same = f"{name}.stride() == {old}[1] and not distance({name}, {old}[0]).any()"
                yield f"{old} = wide({name}), {name}.stride()", f"assert {same}, 'the op changed {name}'"
        if self.kind == "changed_input" and (names := self._unchanging_state()):
            yield (
                "earlier = copy.deepcopy(module.state_dict())",
                f"for name in {names!r}:\n    assert not distance(module.state_dict()[name], earlier[name]).any(),"
                " f'the op changed {name}'",
            )

    def _unchanging_state(self) -> list[str]:
        expected = self.judge.expected
        free = self.subject.changing_buffers | (expected.reference.changed_state() if expected else set())
        return [name for name in self.subject.state if name not in free]

    def _aliasing_assertions(self, calls: int) -> Iterator[str]:
        operands, expected = self.call.operands, self.judge.expected
        if expected and not self.subject.is_own_reference:
            views = views_of(*expected.reference.on_same_layouts())
            for label in expected.outcome.returned:
                for path in (each.path for each in operands if each.role == "in" and (label, each.path) not in views):
                    got, name = self.assertions.sources[label], self.text.variable(path)
                    yield f"assert not share_memory({got}, {name}), 'the result shares memory with {name}'"
        if calls > 1:
            given = ", ".join(self.text.variable(each.path) for each in (*operands, *self.call.upstream.values()))
            yield f"for got in {self._results(self.call)}:"
            yield f"    if not any(share_memory(got, given) for given in [{given}]):"
            yield "        assert not any(share_memory(got, old) for old in earlier), 'it overwrote an earlier result'"


def _expecting(raises: Raises, call: Iterable[str]) -> Iterator[str]:
    yield f"try:\n{_indented(call)}\nexcept Exception as error:"
    yield f"    assert {raises.type.rpartition('.')[2]!r} in [base.__name__ for base in type(error).__mro__], 'wrong type'"
    if raises.match:
        yield f"    assert re.search({raises.match!r}, str(error)), 'wrong message'"
    yield "else:\n    raise AssertionError('the op did not raise')"


def _indented(lines: Iterable[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")
