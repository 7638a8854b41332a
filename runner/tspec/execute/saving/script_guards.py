"""The lines with which a saved script sees what the op did to memory."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tspec.execute.aliasing import views_of
from tspec.execute.judge import Judge
from tspec.execute.saving.script_calls import ScriptCalls


class Watch(NamedTuple):
    before: str  # the call
    after: str


class ScriptGuards:
    def __init__(self, judge: Judge, calls: ScriptCalls) -> None:
        self.subject, self.call, self.expected = judge.subject, judge.call, judge.expected
        self.calls, self.text = calls, calls.text

    def watched(self, kind: str) -> Iterator[Watch]:
        for operand in self.call.given:
            name = self.text.variable(operand.path)
            old = self.text.variable(f"{operand.path}_before", ("before", operand.path))
            if kind == "wrote_outside" and self.calls.is_placed(operand):
                yield Watch(f"{old} = beside({name})", f"assert torch.equal(beside({name}), {old}), 'it wrote beside'")
            elif kind == "changed_input" and operand.role == "in":
                yield Watch(f"{old} = contents({name})", f"assert contents({name}) == {old}, 'it changed {name}'")
        if kind == "changed_input" and (names := self._unchanging_state()):
            state = f"[contents(module.state_dict()[name]) for name in {names!r}]"
            yield Watch(f"earlier = {state}", f"assert earlier == {state}, 'it changed its parameters'")

    def _unchanging_state(self) -> list[str]:
        free = self.subject.changing_buffers
        if self.expected and self.subject.state:
            free = free | self.expected.reference.changed_state()
        return [name for name in self.subject.state if name not in free]

    def aliasing(self, sources: Mapping[str, str], results: str | None) -> Iterator[str]:
        """`sources` has the expression for each output. With one for all `results`, there were earlier ones."""
        if self.expected and not self.subject.is_own_reference:
            views = views_of(*self.expected.reference.on_same_layouts())
            for label in self.expected.outcome.returned:
                for path, _, _, role in self.call.operands:
                    if role == "in" and (label, path) not in views:
                        name = self.text.variable(path)
                        yield f"assert not share_memory({sources[label]}, {name}), 'it returned memory of {name}'"
        if results:
            given = ", ".join(self.text.variable(operand.path) for operand in self.call.given)
            yield f"for got in {results}:"
            yield f"    if not any(share_memory(got, given) for given in [{given}]):"
            yield "        assert not any(share_memory(got, old) for old in earlier), 'it overwrote an earlier result'"
