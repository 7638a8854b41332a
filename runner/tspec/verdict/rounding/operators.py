"""What the rounding model knows of an op: what torch declares of it, and what experiment shows."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch._ops import OpOverload

from tspec.nesting import leaves, map_leaves
from tspec.verdict.rounding.step import WIDE, Character, Step, tensors_in

_MOST_REMEMBERED = 10_000
_characters: dict[object, Character] = {}


class Traits(NamedTuple):
    kernel: Callable[..., Any]
    decomposition: Callable[..., Any] | None  # into torch's primitives, unless it is one
    is_composite: bool
    is_irreducible: bool  # torch has no formula for it in simpler ops
    is_view: bool
    allocates: bool  # a factory or a cast
    pointwise: bool
    mutates: bool
    seeded: bool


@cache
def traits_of(op: "OpOverload[Any, Any]") -> Traits:
    schema = op._schema
    allocates = any(argument.name == "pin_memory" for argument in schema.arguments)
    in_place = not schema.returns or any(returned.alias_info for returned in schema.returns)
    has_options = any(argument.kwarg_only and argument.name not in ("alpha", "dtype") for argument in schema.arguments)
    is_primitive = op.namespace == "prims" or (hasattr(torch.ops.prims, op._opname) and not has_options)
    return Traits(
        kernel=getattr(op, "impl_aten", None) or op,  # a primitive's own wrapper imports Dynamo, which takes a second
        decomposition=None if is_primitive or allocates or in_place else decomposition_table.get(op),
        is_composite=torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd"),
        is_irreducible=not (is_primitive or in_place or op in decomposition_table),
        is_view=op.is_view or torch.Tag.inplace_view in op.tags,
        allocates=allocates,
        pointwise=torch.Tag.pointwise in op.tags,
        mutates=schema.is_mutable,
        seeded=torch.Tag.nondeterministic_seeded in op.tags,
    )


def character_of(step: Step, traits: Traits) -> Character:
    if traits.allocates:
        dtype = step.kwargs.get("dtype")
        if not step.operands and sum(type(number) is float for number in step.args) > 1:
            return Character.MIXING  # start + i * step errs at the scale of the whole range
        return Character.SELECTING if dtype is None or dtype in WIDE else Character.STEPPING
    key = (step.function, *(_signature(leaf, traits) for _, leaf in leaves((step.args, step.kwargs))))
    if key not in _characters:
        if len(_characters) > _MOST_REMEMBERED:
            _characters.clear()
        _characters[key] = _tried(step, traits)
    return _characters[key]


def _tried(step: Step, traits: Traits) -> Character:
    if traits.pointwise:
        return _small_twin(step).character(pointwise=True)
    character = step.character()
    # A convolution with one tap looks elementwise, but a kernel takes it as it takes any other.
    is_contraction = character.rounds and traits.is_irreducible and len(step.operands) > 1
    return Character.MIXING if is_contraction else character


def _signature(leaf: Any, traits: Traits) -> object:
    if isinstance(leaf, Tensor):
        return leaf.dtype if traits.pointwise else (leaf.dtype, leaf.shape)
    return type(leaf), leaf


def _small_twin(step: Step) -> Step:
    """The same pointwise call on a few elements, which is enough to tell its character at any shape."""

    def small(leaf: Any) -> Any:
        if not isinstance(leaf, Tensor):
            return leaf
        return (torch.arange(16) % 2 if leaf.dtype == torch.bool else torch.arange(16) % 7 + 1).to(leaf.dtype)

    args, kwargs = map_leaves(small, step.args), map_leaves(small, step.kwargs)
    operands = [tensor for tensor in tensors_in((args, kwargs)) if tensor.dtype in WIDE]
    return Step(step.function, args, kwargs, operands, step.mutates)
