"""Puts a saved script together, with only the parts that its fault needs."""

import inspect
import re
from collections.abc import Callable, Iterator, Sequence

from tspec.data.layouts import geometry
from tspec.execute import importing
from tspec.execute.aliasing import views_of
from tspec.execute.call import Call
from tspec.execute.judge import Judge
from tspec.execute.poison import Poison
from tspec.execute.saving import script_helpers
from tspec.execute.saving.assertions import check_assertions, output_sources, reference_assertions, rule_assertions
from tspec.execute.saving.folder import Folder
from tspec.execute.saving.script_text import ScriptText
from tspec.execute.subject import Subject
from tspec.results import CaseResult
from tspec.verdict.rounding.precision import slack_of

_OF_MEMORY = ("changed_input", "wrote_outside", "read_outside", "unwritten", "state", "aliasing", "crash")
_OF_VALUES = ("values", "read_outside", "unwritten", "state")
_IMPORTS = ("faulthandler", "importlib.util", "math", "pkgutil", "re", "sys")
_FROM_IMPORTS = {
    "Mapping": "collections.abc",
    "inf": "math",
    "nan": "math",
    "Path": "pathlib",
    "ModuleType": "types",
    "Any": "typing",
    "tree_leaves": "torch.utils._pytree",
    "tree_map_only": "torch.utils._pytree",
}


def script_text(judge: Judge, earlier: Sequence[Call], result: CaseResult, folder: Folder) -> str:
    subject, call, kind = judge.subject, judge.call, result.kind
    operands = [*call.operands, *(call.upstream or {}).values()]
    is_odd = any(operand.geometry != geometry("contiguous", tuple(operand.values.shape)) for operand in operands)
    sliceable = subject.device.type in ("cpu", "cuda", "xpu")
    text = ScriptText(
        folder, subject.backend.keeps_layouts and sliceable and (is_odd or kind in _OF_MEMORY or bool(call.written))
    )
    text.add(*_set_up(subject, text, kind))
    parameters = list(subject.tracked_parameters(call))
    for other in earlier:
        text.add("", "# An earlier call.")
        text.call(other, Poison(), parameters)
        if kind == "aliasing":
            text.add("earlier += tree_leaves(result)")
    for poison in (Poison(), Poison(second=True)) if call.case.repeat else (Poison(),):
        text.add("")
        if poison.second:
            text.add("# The same call again, with other bytes around its tensors.", *_before_repeat(kind))
        _judged_call(judge, text, kind, poison, parameters)
    if call.case.repeat and kind in _OF_VALUES:
        slack = 4 * slack_of(subject.dtype)
        text.add(
            "for pair in zip(tree_leaves(result), first):",
            "    if torch.is_tensor(pair[0]) and pair[0].numel():",
            f"        allowed = {slack!r} * pair[1].abs().nan_to_num(0, 0, 0).max() * pair[0].is_floating_point()",
            "        assert_near('The repeated call', *pair, allowed)",
        )
    text.add('print("The fault is gone.")')
    return _with_preamble("\n".join(text.lines), subject, result, folder)


def _set_up(subject: Subject, text: ScriptText, kind: str) -> Iterator[str]:
    variant, folder = subject.variant, text.folder
    for source in variant.imports:
        file = folder.file_of(source)
        yield (
            f"import_file(str((HERE / {folder.locate(file)!r}).resolve()))"
            if file
            else f"importlib.import_module({source!r})"
        )
    if subject.device.type == "cuda":
        yield f"torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = {variant.allow_tf32}"
    yield "torch.set_num_threads(1)"
    op = text.target(variant.op)
    if subject.module is not None:
        yield f"module = {op}" + (
            ""
            if subject.target is subject.module or hasattr(subject.target, "_modules")
            else f"(**{text.value(subject.init or {})})"
        )
        yield f"module.train({subject.module.training})" + (
            f".to({subject.dtype})" if subject.dtype.is_floating_point else ""
        )
        if variant.module.parameters != "keep":
            state = ", ".join(f"{name!r}: {text.tensor(name, tensor)}" for name, tensor in subject.state.items())
            yield f"module.load_state_dict({{{state}}}, strict=False)"
        yield f"module.to({str(subject.device)!r})" + ("" if variant.grad else ".requires_grad_(False)")
        op = "module"
    yield f"op = {op}" if subject.is_eager else f"op = wrap({op})"
    if kind == "unwritten":
        yield "torch.use_deterministic_algorithms(True, warn_only=True)  # makes torch.empty fill with NaN"
    if kind == "timeout":
        yield f"faulthandler.dump_traceback_later({variant.timeout!r}, exit=True)"
    if kind == "aliasing":
        yield "earlier = []"


def _before_repeat(kind: str) -> Iterator[str]:
    if kind == "aliasing":
        yield "earlier += tree_leaves(result)"
    if kind in _OF_VALUES:
        yield "first = tree_leaves(tree_map_only(Tensor, lambda leaf: wide(leaf).clone(), result))"
    if kind == "unwritten":
        yield "torch.use_deterministic_algorithms(False)"


def _judged_call(judge: Judge, text: ScriptText, kind: str, poison: Poison, parameters: list[str]) -> None:
    call, raises = judge.call, judge.variant.raises
    watched = [*call.operands, *(call.upstream or {}).values()] if kind in ("changed_input", "wrote_outside") else []
    names = [text.variable(operand.path) for operand in watched]
    before = [f"torch.manual_seed({call.case.seed})"]
    before += [f"{name}_before = {name}_buffer.clone(), {name}.detach().clone()" for name in names]
    text.call(call, poison, parameters, before)
    if raises:
        start = max(index for index, line in enumerate(text.lines) if line.startswith("result = op("))
        text.lines[start:] = [
            "try:",
            f"    {text.lines[start]}",
            "except Exception as error:",
            f"    assert {raises.type.rpartition('.')[2]!r} in [base.__name__ for base in type(error).__mro__], error",
            f"    assert re.search({raises.match or ''!r}, str(error)), error",
            "else:",
            "    raise AssertionError('The op did not raise.')",
        ]
        return
    for operand, name in zip(watched, names, strict=True):
        if operand.role != "in":
            text.add(f"refill({name}, {name}_before[1])")
        else:
            text.add(f"assert {name}.shape == {name}_before[1].shape, 'The op changed the shape of an input.'")
        text.add(
            f"assert torch.equal({name}_buffer, {name}_before[0]), {f'The op wrote to or beside {operand.path}.'!r}"
        )
    if kind == "aliasing":
        text.add(*_aliasing_assertions(judge, text))
    elif kind not in ("exception", "crash", "timeout") and not watched:
        text.add(*reference_assertions(judge, text, kind in _OF_VALUES), *rule_assertions(judge, text))
        text.add(*check_assertions(judge, text))


def _aliasing_assertions(judge: Judge, text: ScriptText) -> Iterator[str]:
    call = judge.call
    views = views_of(*judge.reference.on_same_layouts()) if judge.reference else set()
    for label, source in output_sources(judge, text).items() if judge.reference else ():
        for operand in call.operands:
            if label.startswith("Output") and operand.role == "in" and (label, operand.path) not in views:
                message = f"{label} shares memory with {operand.path}."
                shared = f"memory({source}) == memory({text.variable(operand.path)})"
                yield f"assert not (torch.is_tensor({source}) and {shared}), {message!r}"
    given = ", ".join(f"memory({text.variable(operand.path)})" for operand in call.operands)
    yield f"taken = {{memory(leaf) for leaf in earlier if torch.is_tensor(leaf) and leaf.numel()}}.difference([{given}])"
    yield "for leaf in tree_leaves(result):"
    yield "    assert not torch.is_tensor(leaf) or memory(leaf) not in taken, 'The result overwrote an earlier one.'"


def _with_preamble(body: str, subject: Subject, result: CaseResult, folder: Folder) -> str:
    def uses(name: str, source: str) -> bool:
        return bool(re.search(rf"(?<![\w.]){re.escape(name)}\b", source))

    helpers: list[Callable[..., object]] = [
        importing.import_file,
        *(helper for helper in vars(script_helpers).values() if inspect.isfunction(helper)),
    ]
    needed: list[str] = []
    while more := [
        source
        for helper in helpers
        if uses(f"{helper.__name__}", "\n".join([body, *needed]))
        and (source := inspect.getsource(helper)) not in needed
    ]:
        needed += more
    constants = ["HERE = Path(__file__).parent"] * (uses("HERE", body) or uses("stored", body))
    constants += [f"stored = torch.load(HERE / {folder.tensor_file!r}, weights_only=True)"] * uses("stored", body)
    code = "\n\n".join([*needed, "\n".join([*constants, body])])
    imports = [f"import {name}" for name in _IMPORTS if uses(f"{name.partition('.')[0]}", code)]
    imports += [f"from {module} import {name}" for name, module in _FROM_IMPORTS.items() if uses(name, code)]
    imports += ["", "import torch", *["from torch import Tensor"] * uses("Tensor", code)]
    # As a repr, the message can neither end the comment nor declare an encoding.
    header = ["# Exits non-zero while this fault is there:", "#"]
    header += [f"#   {line[:300]!r}" for line in result.message.splitlines()[:3]]
    backend = [] if subject.is_eager else [subject.backend.script]
    return "\n\n".join(["\n".join(header), "\n".join(imports), *backend, code]) + "\n"
