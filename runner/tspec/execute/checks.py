"""Runs a spec's `check` function."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import numpy
import torch
from torch import Tensor

from tspec.data.fixtures import named_arguments
from tspec.execute.call import Call
from tspec.execute.errors import SpecError, described
from tspec.execute.targets import resolve
from tspec.nesting import map_leaves
from tspec.spec.arguments import Target
from tspec.verdict.fault import Fault
from tspec.verdict.structure import is_comparable

Pairs = dict[str, tuple[Any, Any]]


def takes_expected(check: Target) -> bool:
    return "expected" in inspect.signature(resolve(check)).parameters


def run_check(check: Target, call: Call, given: Mapping[str, Any]) -> Fault | Pairs:
    """The check gets everything on the CPU. It gives a fault, or pairs to judge under the tolerance."""

    def look_up(name: str) -> Any:
        value = given[name] if name in given else call.arguments.look_up(name)
        copy = name != "result"  # which keeps its strides, for a check to see
        return map_leaves(lambda leaf: leaf.detach().to("cpu", copy=copy) if isinstance(leaf, Tensor) else leaf, value)

    function = resolve(check)
    if takes_expected(check) and "expected" not in given:
        raise SpecError(f"The check {check.attribute} asks for `expected`, but the spec has no reference.")
    arguments = named_arguments(function, look_up)
    try:
        returned = function(**arguments)
        returned = list(returned) if isinstance(returned, Iterator) else returned
    except AssertionError as error:
        return Fault("check", f"The check {check.attribute} failed: {described(error)}")
    except Exception as error:
        raise SpecError(f"The check {check.attribute} raised {described(error)}") from None
    if isinstance(returned, bool | numpy.bool_) or getattr(returned, "dtype", None) == torch.bool:
        passed = torch.as_tensor(returned).all()
        return {} if passed else Fault("check", f"The check {check.attribute} returned false.")
    return {} if returned is None else _pairs(check, returned)


def _pairs(check: Target, returned: Any) -> Pairs:
    if _is_pair(returned):
        returned = [returned]
    named = (
        returned
        if isinstance(returned, Mapping)
        else dict(enumerate(returned))
        if isinstance(returned, list | tuple)
        else {}
    )
    if not named or not all(map(_is_pair, named.values())):
        raise SpecError(
            f"The check {check.attribute} must assert, or return (actual, expected) pairs of tensor-or-scalar-likes."
        )
    return {f"Pair {name!r} of the check": (pair[0], pair[1]) for name, pair in named.items()}


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2 and all(map(is_comparable, value))
