"""Runs a reference in float64 throughout, whatever it casts to on the way, and traces where each value came from."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode

from tspec.nesting import leaves, map_leaves
from tspec.verdict.rounding.precision import SINGLE, slack_of, wide_dtype
from tspec.verdict.rounding.step import WIDE, Character, Step, tensors_in


class Origin(NamedTuple):
    """What a tensor's values have been through. Several merge by the maximum of each field."""

    slack: float = 0.0  # of the narrowest precision that a kernel might hold them in
    from_inputs: bool = False
    mixed: bool = False
    rounded: bool = False


class Input(NamedTuple):
    widened: Tensor
    dtype: torch.dtype  # the one that the op is given it in
    slack: float


class Traits(NamedTuple):
    """What an op's schema and tags say."""

    is_view: bool
    allocates: bool  # a factory or a cast
    pointwise: bool
    mutates: bool
    seeded: bool


@cache
def traits_of(op: OpOverload[Any, Any]) -> Traits:
    return Traits(
        op.is_view or torch.Tag.inplace_view in op.tags,
        any(argument.name == "pin_memory" for argument in op._schema.arguments),
        torch.Tag.pointwise in op.tags,
        op._schema.is_mutable,
        torch.Tag.nondeterministic_seeded in op.tags,
    )


_CHARACTERS: dict[object, Character] = {}


def _storage(tensor: Tensor) -> int:
    return tensor.untyped_storage()._cdata if tensor.layout == torch.strided else 0  # type: ignore[no-any-return]


class Float64(TorchDispatchMode):
    def __init__(self, inputs: Sequence[Input]) -> None:
        super().__init__()
        self.origins = {_storage(given.widened): Origin(given.slack, from_inputs=True) for given in inputs}
        self.dtypes = [given.dtype for given in inputs]
        # A cast to anything narrower, as in fake quantisation, is part of what the reference means.
        self.widened = {torch.float32, torch.complex64, *(dtype for dtype in self.dtypes if dtype.itemsize > 1)} - {
            *WIDE
        }
        self.least_slack = min(SINGLE, max(map(slack_of, self.dtypes), default=SINGLE))

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it would import it, which takes a second

    def origin(self, tensor: Tensor) -> Origin:
        return self.origins.get(_storage(tensor), Origin())

    def __torch_dispatch__(self, op: OpOverload[Any, Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, traits = kwargs or {}, traits_of(op)
        if op is torch.ops.aten.view.dtype and args[0].dtype in WIDE and args[1] not in WIDE:
            raise NotImplementedError("the bits of a float32 or narrower value have no float64 counterpart")
        if traits.is_view and not op._can_decompose():
            return op(*args, **kwargs)
        origins, operands = [Origin(self.least_slack)], []

        def widen(leaf: Any) -> Any:
            if isinstance(leaf, Tensor):
                origins.append(self.origin(leaf))
                if leaf.dtype in self.widened and not (traits.mutates and leaf is args[0]):
                    origins.append(Origin(slack_of(leaf.dtype)))
                    leaf = leaf.to(wide_dtype(leaf.dtype))
                if leaf.dtype in WIDE:
                    operands.append(leaf)
            elif isinstance(leaf, torch.dtype) and leaf in self.widened:
                origins.append(Origin(slack_of(leaf)))
                return wide_dtype(leaf)
            return leaf

        step = Step(op, map_leaves(widen, args), map_leaves(widen, kwargs), operands)
        step.mutates = traits.mutates
        if op._can_decompose():
            with self:
                return op.decompose(*step.args, **step.kwargs)
        origin = Origin(*map(max, zip(*origins, strict=True)))
        if traits.seeded:
            result, origin = self._random_step(step, traits, origin)
        else:
            result, origin = self.take(step, traits, origin)
        for output in tensors_in(result):
            self.origins[_storage(output)] = origin
        return result

    def take(self, step: Step, traits: Traits, origin: Origin) -> tuple[Any, Origin]:
        if traits.pointwise:
            origin = origin._replace(rounded=True)
        elif not origin.mixed and (character := self.character(step, traits)) in (
            Character.MIXING,
            Character.ELEMENTWISE,
        ):
            origin = origin._replace(mixed=character == Character.MIXING, rounded=True)
        return step.function(*step.args, **step.kwargs), origin

    def _random_step(self, step: Step, traits: Traits, origin: Origin) -> tuple[Any, Origin]:
        """A draw in float64 gives other numbers than the op got, so it is made in the op's own dtype."""
        state = torch.get_rng_state()
        result = step.function(*step.args, **step.kwargs)
        drew = not torch.equal(state, torch.get_rng_state())
        torch.set_rng_state(state)
        if not drew:
            return self.take(step, traits, origin)
        own = next((dtype for dtype in self.dtypes if dtype.is_floating_point), torch.float32)

        def narrow(leaf: Any) -> Any:
            if isinstance(leaf, Tensor):
                return leaf.to(own) if leaf.dtype == torch.float64 else leaf
            return own if leaf is torch.float64 else leaf

        torch.set_default_dtype(torch.float32)
        drawn = step.function(*map_leaves(narrow, step.args), **map_leaves(narrow, step.kwargs))
        torch.set_default_dtype(torch.float64)
        for wide, values in zip(tensors_in(result), tensors_in(drawn), strict=True):
            wide.copy_(values)
        return result, origin

    def character(self, step: Step, traits: Traits) -> Character:
        if traits.allocates:
            dtype = step.kwargs.get("dtype")
            return Character.SELECTING if dtype is None or dtype in WIDE else Character.STEPPING
        key = (step.function, *(_signature(leaf, traits) for _, leaf in leaves((step.args, step.kwargs))))
        if key not in _CHARACTERS:
            if len(_CHARACTERS) > 10_000:
                _CHARACTERS.clear()
            if traits.pointwise:
                step = _small_twin(step)
            state = torch.get_rng_state() if traits.seeded else None
            _CHARACTERS[key] = step.character(pointwise=traits.pointwise)
            if state is not None:
                torch.set_rng_state(state)
        return _CHARACTERS[key]


def _signature(leaf: Any, traits: Traits) -> object:
    if isinstance(leaf, Tensor):
        return leaf.dtype if traits.pointwise else (leaf.dtype, leaf.shape)
    return type(leaf), leaf


def _small_twin(step: Step) -> Step:
    """The same pointwise call on a few elements, which is enough to tell its character at any shape."""

    def small(leaf: Any) -> Any:
        if not isinstance(leaf, Tensor):
            return leaf
        return (torch.arange(16) % (2 if leaf.dtype == torch.bool else 7) + (leaf.dtype != torch.bool)).to(leaf.dtype)

    args, kwargs = map_leaves(small, step.args), map_leaves(small, step.kwargs)
    twin = Step(step.function, args, kwargs, [tensor for tensor in tensors_in((args, kwargs)) if tensor.dtype in WIDE])
    twin.mutates = step.mutates
    return twin
