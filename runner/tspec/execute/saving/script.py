"""A script that shows a fault without tspec, with only the calls and assertions that its kind needs."""

import inspect
from collections.abc import Iterable, Iterator, Sequence

from tspec.execute.call import Call, is_contiguous
from tspec.execute.judge import Judge
from tspec.execute.poison import Poison
from tspec.execute.raising import type_name
from tspec.execute.refusals import without_unnamed_layouts
from tspec.execute.saving.assertions import Assertions
from tspec.execute.saving.folder import Folder
from tspec.execute.saving.script_calls import ScriptCalls
from tspec.execute.saving.script_file import names_in, script_file
from tspec.execute.saving.script_guards import ScriptGuards
from tspec.execute.saving.script_text import ScriptText, indented
from tspec.results import CaseResult
from tspec.spec.model import Raises
from tspec.verdict.rounding.precision import is_inexact, slack_of

_OF_FORM = ("structure", "shape", "dtype", "device")
_OF_POISON = ("read_outside", "unwritten")
_OF_VALUES = ("values", "check", "state", *_OF_POISON)
_OF_BUFFERS = ("wrote_outside", "crash", "read_outside")
_MAY_RAISE = ("exception", "gradient", "crash", "timeout", *_OF_POISON)
_GONE = 'print("The fault is gone.")'
_RETURNED = 42  # an exit status that an op is unlikely to choose


def script_text(judge: Judge, earlier: Sequence[Call], result: CaseResult, folder: Folder) -> str:
    subject = judge.subject
    backend = [] if subject.is_eager else [subject.backend.script]
    text = ScriptText(folder, names_in("\n".join(backend)))
    lines = list(_Script(judge, text, result).lines(earlier))
    body = "\n".join([*text.imports, "", "\n".join(lines).lstrip()])
    return script_file(result.message, backend, body, folder.tensor_file)


class _Script:
    def __init__(self, judge: Judge, text: ScriptText, result: CaseResult) -> None:
        self.judge, self.subject, self.call, self.text, self.kind = judge, judge.subject, judge.call, text, result.kind
        # An op that ignores strides reads between the elements too, and is reported as giving wrong values.
        is_odd = not all(map(is_contiguous, self.call.given))
        guarded = self.kind in _OF_BUFFERS or (self.kind in _OF_VALUES and is_odd)
        guarded |= not judge.variant.waived_guards.isdisjoint(_OF_BUFFERS)
        guarded |= self.kind == "unwritten" and bool(self.call.written)
        self.calls, self.assertions = ScriptCalls(self.subject, text, guarded=guarded), Assertions(judge, text)
        self.guards = ScriptGuards(judge, self.calls)
        self.is_exit = self.kind == "crash" and "SIG" not in result.message.partition("\n")[0]

    def lines(self, earlier: Sequence[Call]) -> Iterator[str]:
        repeats = (self.call.case.repeat and not self.call.variant.raises) or (
            self.kind in _OF_POISON and not self._sees_poison()
        )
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
            yield indented([*self.calls.forward(other), *self.calls.backward(other), *self._kept()])
        yield ""
        yield from self._judged_call(Poison(), calls)
        if repeats:
            yield "\n# The same call again, with other bytes in the memory that it is not to read."
            yield from self._kept()
            if self.kind in _OF_VALUES:
                yield f"earlier = tree_map_only(Tensor, wide, {self._results()})"
            yield from self._judged_call(Poison(second=True), calls)
        yield _GONE + (f"\nsys.exit({_RETURNED})" if self.is_exit else "")

    def _sees_poison(self) -> bool:
        """Whether every output is a float that is compared under `auto`, where no poison passes."""
        judge, variant = self.judge, self.call.variant
        if not judge.expected or variant.check or variant.outputs or self.call.written or judge.tolerance(None):
            return False
        return all(map(is_inexact, judge.expected.yardstick.outputs.values()))

    def _results(self) -> str:
        call = self.call
        written = [self.text.variable(operand.path) for operand in call.written if operand.role == "out"]
        results = [*self.assertions.unignored(), *written, *(["gradients"] if call.upstream else [])]
        return f"tree_leaves({results[0] if len(results) == 1 else '[' + ', '.join(results) + ']'})"

    def _kept(self) -> list[str]:
        return [f"earlier += {self._results()}"] if self.kind == "aliasing" else []

    def _judged_call(self, poison: Poison, calls: int) -> Iterator[str]:
        call, kind = self.call, self.kind
        yield from self.calls.tensors(call, poison, calls=calls)
        watched = list(self.guards.watched(kind))
        yield from (watch.before for watch in watched)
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
        yield from (watch.after for watch in watched)
        if kind == "aliasing":
            yield from self.guards.aliasing(self.assertions.sources, self._results() if calls > 1 else None)
        elif kind in _OF_VALUES and poison.second:
            yield f"for got, expected in zip({self._results()}, earlier):\n    if torch.is_tensor(got):"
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
        odd = [self.text.variable(each.path) for each in call.given if not is_contiguous(each)]
        copies = [f"{name} = {name}.clone(memory_format=torch.contiguous_format)" for name in odd]
        yield f"try:\n{indented(lines)}"
        yield "except Exception:  # the op may refuse this layout, if it takes the same values contiguous"
        yield indented([*copies, *lines, _GONE, "sys.exit()"])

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
        home = inspect.getmodule(self.subject.target) if variant.check or not variant.reference else None
        imported = {value.__name__ for value in vars(home).values() if inspect.ismodule(value)} if home else ()
        if self.kind in _OF_VALUES and "random" in imported:
            yield f"random.seed({self.call.seed})"
        if self.kind in _OF_VALUES and ("numpy" in imported or "numpy.random" in imported):
            yield f"numpy.random.seed({self.call.seed % 2**32})"


def _expecting(raises: Raises, call: Iterable[str]) -> Iterator[str]:
    yield f"try:\n{indented(call)}\nexcept Exception as error:"
    yield "    types = [base.__name__.lstrip('_') for base in type(error).__mro__]"
    yield f"    assert {type_name(raises)!r} in types, 'it raised another type'"
    if raises.match:
        yield f"    assert re.search({raises.match!r}, str(error)), 'wrong message'"
    yield "else:\n    raise AssertionError('the op did not raise')"
