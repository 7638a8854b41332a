"""Builds the arguments of a case, with real tensors."""

import math
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tspec.data.draw import Draw, Infeasible, new_generator, shared_generator
from tspec.data.fixtures import named_arguments
from tspec.data.layouts import expanded, geometry
from tspec.data.patterns import PLAIN
from tspec.data.random_tensor import random_tensor
from tspec.data.stored import read_tensor
from tspec.nesting import leaves, map_leaves
from tspec.plan.binding import UPSTREAM, Binding, Shape, parts
from tspec.plan.case import Case
from tspec.plan.errors import PlanError
from tspec.plan.fits import expandable_dims
from tspec.plan.memory import check_memory
from tspec.spec import arguments as forms
from tspec.spec.dtypes import dtype_mismatch
from tspec.spec.model import Variant

_WORTH_MEASURING = 1 << 20  # elements; below this, a case is sure to fit in memory


class Operand(NamedTuple):
    """A tensor argument. Nobody is handed `values` itself: the op and the reference each get their own copy."""

    path: str
    values: Tensor
    geometry: forms.Strides
    role: forms.Role = "in"


@cache
def torch_device(name: str) -> torch.device:
    if name == "auto":
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    return torch.device(name)


class Arguments(Binding):
    def __init__(self, variant: Variant, case: Case, resolve: Callable[[forms.Target], Any], plain: bool = False):
        """With `plain`, random tensors hold harmless values in place of their patterns."""
        super().__init__(variant, case)
        self.resolve, self.plain = resolve, plain
        self.operands: dict[int, Operand] = {}  # by the id of their values
        self._making: list[str] = []

    def passed(self, arguments: Any) -> dict[str, Any]:
        """The values of `inputs` or `kwargs` by name, with each `a, b` key unpacked."""
        return {
            name: self.argument(name)
            for key, argument in arguments.items()
            for name in (isinstance(argument, forms.Made) and argument.unpack) or (key,)
        }

    def look_up(self, name: str) -> Any:
        """What a user's function gets for a parameter of this name."""
        if name in self._making:
            raise KeyError(name)
        if name in self.arguments:
            return self.argument(name)
        if name == "dtype":
            return getattr(torch, self.case.dtype)
        if name == "device":
            return torch_device(self.case.device)
        if name == "generator":
            return new_generator(torch_device(self.case.device)).manual_seed(self._seed("/".join(self._making)))
        return self[name]

    def torch_constant(self, name: str) -> Any:
        return getattr(torch, name)

    def tensor(self, path: str, tensor: forms.Tensor) -> Tensor:
        shape, dtype = self.shape(path, tensor), getattr(torch, self.dtype(tensor))
        device = torch_device(tensor.device or self.case.device)
        if shape and math.prod(shape) > _WORTH_MEASURING:
            check_memory(Binding(self.variant, self.case, self.arguments))
        if tensor.stored:
            values = self._stored(path, tensor, shape)
        elif tensor.data is not None:
            values = literal_tensor(tensor.data, dtype, path)
            values = values.reshape(shape) if shape is not None else values
        elif tensor.role == "out":
            values = torch.zeros(shape or (), dtype=dtype)
        else:
            values = self._random(path, tensor, shape or (), dtype, device)
        return self._register(path, values.to(device), self.case.layouts.get(path, "contiguous"), tensor).values

    def upstream(self, index: int, output: Tensor) -> Operand:
        """The gradient that flows into the output with this index among the differentiable ones."""
        path = f"{UPSTREAM}.{index}"
        if index < len(self.variant.upstream):
            stated = self.variant.upstream[index]
            values = self.tensor(path, stated).to(output.dtype)
            if values.shape != output.shape:
                raise PlanError(f"{path} has the shape {list(values.shape)}, but its output {list(output.shape)}")
            return self._register(path, values, stated.layouts[0] if stated.layouts else "contiguous", stated)
        device = torch_device(self.case.device)
        draw = Draw(tuple(output.shape), output.dtype, shared_generator(device).manual_seed(self._seed(path)), 0, True)
        values = random_tensor(draw, "normal", coarse=self.case.coarse).to(device)
        return self._register(path, values, self.case.layouts.get(UPSTREAM, "contiguous"), forms.Tensor())

    def made(self, path: str, made: forms.Made) -> Any:
        function = self.resolve(made.target)
        extras = {name: self.value(*part) for name, part in zip(made.extras, parts(path, made), strict=True)}
        self._making += [path, *made.unpack]
        try:
            given = named_arguments(function, self.look_up, extras)
            # A function that ignores `generator` must still make the same data every time.
            seed_global_generators(self._seed(path), torch_device(self.case.device))
            result = function(**given)
        finally:
            del self._making[-1 - len(made.unpack) :]
        if made.unpack and (not isinstance(result, list | tuple) or len(result) != len(made.unpack)):
            raise PlanError(f"`{path}` needs {len(made.unpack)} values, but {made.target} returned {_brief(result)}")
        names = {
            id(leaf): ".".join(map(str, (made.unpack[at[0]], *at[1:]) if made.unpack else (path, *at)))  # type: ignore[call-overload]
            for at, leaf in leaves(result)
        }
        return map_leaves(lambda leaf: self._adopt(path, names.get(id(leaf), path), leaf, made), result)

    def _adopt(self, path: str, name: str, value: Any, made: forms.Made) -> Any:
        if not isinstance(value, Tensor) or id(value) in self.operands or value.layout != torch.strided:
            return value
        values = value.detach().to(getattr(torch, made.dtype) if made.dtype else value.dtype)
        # A function that does not ask for the device leaves it to the case.
        asks = "device" in named_arguments(self.resolve(made.target), lambda name: None)
        values = values if asks and not made.device else values.to(torch_device(made.device or self.case.device))
        own = forms.Strides(value.stride(), int(value.storage_offset()))
        layout = self.case.layouts.get(path, "contiguous") if made.layouts else own
        return self._register(name, values, layout, forms.Tensor(role=made.role)).values

    def _seed(self, path: str) -> int:
        return zlib.crc32(path.encode(), self.case.seed)

    def _stored(self, path: str, tensor: forms.Tensor, shape: Shape | None) -> Tensor:
        assert tensor.stored
        values = read_tensor(tensor.stored)
        if tensor.dtype and values.dtype != getattr(torch, tensor.dtype):
            raise PlanError(dtype_mismatch(f"Input {path}", tensor.dtype, str(values.dtype)))
        if shape is not None and shape != values.shape:
            raise PlanError(f"{path} is stored with the shape {list(values.shape)}, not {list(shape)}")
        case_dtype = getattr(torch, self.case.dtype)
        follows_case = not tensor.dtype and values.is_floating_point() and case_dtype.is_floating_point
        return values.to(case_dtype if follows_case else values.dtype, copy=True)

    def _random(
        self, path: str, tensor: forms.Tensor, shape: Shape, dtype: torch.dtype, device: torch.device
    ) -> Tensor:
        source, window = self._window(path, tensor, shape) if self.case.window else (shape, [])
        sole = (tensor.patterns or self.variant.patterns) == (pattern := self.case.patterns.get(path, "normal"),)
        generator = shared_generator(device).manual_seed(self._seed(path))
        draw = Draw(source, dtype, generator, self.case.seed >> 8, sole)
        try:
            bounds = self.bounds(tensor) if tensor.range or tensor.index_of else None
            return random_tensor(
                draw, PLAIN if self.plain else pattern, bounds, tensor.domains, window, self.case.coarse
            )
        except Infeasible as reason:
            raise Infeasible(f"{path} cannot be made: {reason}.") from None

    def _window(self, path: str, tensor: forms.Tensor, shape: Shape) -> tuple[Shape, list[slice]]:
        """The shape to draw, and the part of it to keep."""
        assert self.case.window
        whole = Binding(self.variant, self.case._replace(dims=self.case.window.dims), self.arguments)
        source = whole.shape(path, tensor) or ()
        if len(source) != len(shape) or any(map(int.__lt__, source, shape)) or not math.prod(shape):
            return shape, []
        names = [
            name
            for entry in map(str, tensor.shape or ())
            for run in [self.case.dims.get(entry)]
            for name in ([f"{entry}.{at}" for at in range(len(run))] if isinstance(run, tuple) else [entry])
        ]
        starts = [0] * len(shape) + [self.case.window.starts.get(name, 0) for name in names]
        cuts = zip(starts[len(starts) - len(shape) :], shape, source, strict=True)
        return source, [slice(first := min(start, most - size), first + size) for start, size, most in cuts]

    def _register(self, path: str, values: Tensor, layout: forms.Layout, tensor: forms.Tensor) -> Operand:
        shape = tuple(values.shape)
        if layout == "expanded" and (dims := expandable_dims(shape, tensor.domains)):
            # One dim as a shared batch or a broadcast has it, or all of them as the gradient of a sum has it.
            dims = (dims[:1], dims[-1:], dims[:1], dims)[self._seed(path) % 4]
            strides = expanded(shape, dims)
        else:
            strides = geometry(layout, shape)
        if 0 in strides.strides:  # the repeats along such a dim are one element in memory
            values = values[tuple(slice(None if stride else 1) for stride in strides.strides)]
            values = values.expand(shape).contiguous()
        operand = self.operands[id(values)] = Operand(path, values, strides, tensor.role)
        return operand


def literal_tensor(data: object, dtype: torch.dtype, subject: str) -> Tensor:
    kinds = {type(leaf) for _, leaf in leaves(data)}
    if complex in kinds and not dtype.is_complex:
        raise PlanError(f"the `data` of {subject} is complex, but its dtype is {dtype}")
    if dtype.is_floating_point or dtype.is_complex:
        return torch.tensor(data, dtype=torch.complex128 if dtype.is_complex else torch.float64).to(dtype)
    if float in kinds and any(leaf % 1 for _, leaf in leaves(data) if leaf != ()):
        raise PlanError(f"the `data` of {subject} is not whole numbers, but its dtype is {dtype}")
    return torch.tensor(data, dtype=dtype)


def seed_global_generators(seed: int, device: torch.device) -> None:
    """`torch.manual_seed` visits every kind of device, which costs more than a small case."""
    if device.type == "cpu":
        torch.default_generator.manual_seed(seed)
    else:
        torch.manual_seed(seed)


def _brief(value: object) -> str:
    return f"{len(value)} of them" if isinstance(value, list | tuple) else f"a {type(value).__name__}"
