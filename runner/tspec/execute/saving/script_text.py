"""Python source for the values and calls of a saved script. Users' text enters it only through `repr`."""

import keyword
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy
import torch
from torch import Tensor

from tspec.data.arguments import Operand
from tspec.data.fixtures import named_arguments
from tspec.execute.call import Call
from tspec.execute.poison import Poison
from tspec.execute.saving import script_helpers
from tspec.execute.saving.folder import Folder, plain_numbers
from tspec.execute.saving.spec_text import NoLiteral
from tspec.execute.targets import resolve
from tspec.nesting import Position
from tspec.plan.binding import active, parts
from tspec.spec.arguments import Made, Target

_OWN_NAMES = {*vars(script_helpers), "op", "wrap", "result", "results", "gradients", "module", "stored", "HERE", "Path"}
_OWN_NAMES |= {"inf", "nan", "import_file", "importlib", "sys", "expected", "first", "pair", "pairs", "error", "re"}
_OWN_NAMES |= {"allowed", "earlier", "leaf", "taken", "pkgutil", "faulthandler", "tree_leaves", "tree_map_only"}


class ScriptText:
    def __init__(self, folder: Folder, placed: bool) -> None:
        """With `placed`, tensors lie in poisoned buffers with their own strides; otherwise they are plain."""
        self.folder, self.placed = folder, placed
        self.lines: list[str] = []
        self.variables: dict[str, str] = {}
        self._buffers: dict[str, object] = {}

    def add(self, *lines: str) -> None:
        self.lines += lines

    def variable(self, path: str) -> str:
        if path not in self.variables:
            name = re.sub(r"\W|^(?=\d)", "_", path, flags=re.ASCII)
            while keyword.iskeyword(name) or name in _OWN_NAMES or name in self.variables.values():
                name += "_"
            self.variables[path] = name
        return self.variables[path]

    def target(self, target: Target) -> str:
        target = self.folder.portable(target)
        if target.file:
            owner = f"import_file(str((HERE / {str(target.file)!r}).resolve()))"
        elif target.module or not target.attribute.startswith("torch."):
            return f"pkgutil.resolve_name({str(target)!r})"
        else:
            owner, target = "torch", Target(target.attribute.removeprefix("torch."))
        for name in target.attribute.split("."):
            owner = (
                f"{owner}.{name}"
                if name.isidentifier() and not keyword.iskeyword(name)
                else f"getattr({owner}, {name!r})"
            )
        return owner

    def tensor(self, name: str, tensor: Tensor) -> str:
        key = self.folder.stored_key(name, tensor)
        if key:
            source = f"stored[{key!r}].clone()"
        elif not tensor.numel():
            source = f"torch.zeros({list(tensor.shape)}, dtype={tensor.dtype})"
        else:
            source = f"torch.tensor({self.value(plain_numbers(tensor))}, dtype={tensor.dtype})"
        return source if tensor.is_cpu else f"{source}.to({str(tensor.device)!r})"

    def value(self, value: Any, call: Call | None = None) -> str:
        """With a `call`, its operands are their variables."""
        if isinstance(value, Tensor):
            operand = call and call.arguments.operands.get(id(value))
            return self.variable(operand.path) if operand else self.tensor("value", value.cpu())
        if isinstance(value, list | tuple):
            items = ", ".join(self.value(item, call) for item in value)
            return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
        if isinstance(value, Mapping):
            return "{" + ", ".join(f"{key!r}: {self.value(item, call)}" for key, item in value.items()) + "}"
        if isinstance(value, numpy.ndarray | numpy.generic):
            return self.value(torch.as_tensor(value))
        if isinstance(value, complex) and not math.isfinite(abs(value)):
            return f"complex({value.real!r}, {value.imag!r})"
        if isinstance(value, torch.device):
            return f"torch.device({str(value)!r})"
        if isinstance(value, torch.Generator):
            return f"torch.Generator({str(value.device)!r}).manual_seed({value.initial_seed()})"
        if value is None or isinstance(
            value, int | float | complex | str | torch.dtype | torch.memory_format | torch.layout
        ):
            return repr(value)
        raise NoLiteral

    def _argument(self, name: str, call: Call) -> str:
        try:
            return self.value(call.arguments.argument(name), call)
        except NoLiteral:
            pass
        arguments = call.arguments
        for key, declared in arguments.arguments.items():
            for path, made in active(key, declared, call.case.picks):
                if isinstance(made, Made) and (name == path or name in made.unpack):
                    extras = {
                        extra: arguments.value(*part)
                        for extra, part in zip(made.extras, parts(path, made), strict=True)
                    }
                    given = named_arguments(resolve(made.target), arguments.look_up, extras)
                    index = f"[{made.unpack.index(name)}]" if made.unpack else ""
                    return f"{self.target(made.target)}(**{self.value(given)}){index}"
        raise NoLiteral

    def give(self, operand: Operand, poison: Poison) -> str:
        """Adds the lines that make the operand's tensor, and returns its variable."""
        path, values, geometry, role = operand
        name, source = self.variable(path), self.tensor(path, values)
        filler = poison.byte(values.dtype)
        if not self.placed:
            self.add(f"{name} = {source}")
        elif role == "in" and self._buffers.get(path) == (values.shape, geometry, filler):
            self.add(f"refill({name}, {source})")
        else:
            self.add(f"{name}, {name}_buffer = place({source}, {geometry.strides}, {geometry.offset}, {filler:#x})")
            self._buffers[path] = (values.shape, geometry, filler)
            if role == "out":
                self.add(f"{name}_buffer.fill_({filler:#x})")
        return name

    def call(self, call: Call, poison: Poison, parameters: list[str], before_op: list[str] | None = None) -> None:
        """Adds the lines of one call. They leave `result` and, where the spec has `grad`, `gradients`."""
        tracked = []
        for operand in call.operands:
            name = self.give(operand, poison)
            if operand.role != "out" and call.wants_gradient(operand.path, operand.values):
                tracked.append(name if operand.role == "in" else f"{name}_leaf")
                if operand.role == "in":
                    self.add(f"{name}.requires_grad_()")
                else:
                    self.add(f"{name}_leaf = {name}.clone().requires_grad_()", f"{name}.copy_({name}_leaf)")
        upstream = [self.give(operand, poison) for operand in (call.upstream or {}).values()]
        self.add(*before_op or ())
        passed = [self._argument(name, call) for name in call.inputs]
        for name in call.kwargs:
            is_plain = name.isidentifier() and not keyword.iskeyword(name)
            passed.append(
                f"{name}={self._argument(name, call)}" if is_plain else f"**{{{name!r}: {self._argument(name, call)}}}"
            )
        self.add(f"result = op({', '.join(passed)})")
        if written := [self.variable(operand.path) for operand in call.written]:
            self.add(f"result = ({', '.join(written)}) if result is None else result")
        if upstream:
            tracked += [f"module.get_parameter({name!r})" for name in parameters]
            outputs = ", ".join(leaf_source(call.positions[label]) for label in call.upstream or ())
            self.add(
                f"gradients = torch.autograd.grad([{outputs}], [{', '.join(tracked)}], [{', '.join(upstream)}],"
                " materialize_grads=True)"
            )


def leaf_source(position: Position, root: str = "result") -> str:
    return root + "".join(f"[{key!r}]" for key in position)
