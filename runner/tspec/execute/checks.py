"""Runs a spec's `check` function."""

import inspect
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import torch
from torch import Tensor

from tspec.data.fixtures import named_arguments
from tspec.execute.call import Call, Outcome, written_label
from tspec.execute.errors import SpecError, described
from tspec.execute.targets import resolve
from tspec.nesting import leaves, map_leaves
from tspec.results import Fault
from tspec.spec.arguments import Target
from tspec.verdict.preprocess import as_tensor, preprocess
from tspec.verdict.structure import is_comparable

Pairs = dict[str, tuple[Any, Any]]


@cache
def takes_expected(check: Target) -> bool:
    return "expected" in inspect.signature(resolve(check)).parameters


def run_check(check: Target, call: Call, actual: Outcome, expected: Outcome | None) -> Fault | Pairs | None:
    """Gives a fault, pairs to judge under the tolerance, or None if the check holds."""
    if takes_expected(check) and not expected:
        raise SpecError(f"The check {check.attribute} asks for `expected`, but the spec has no reference.")
    returned = _called(check, call, actual, expected)
    if isinstance(returned, AssertionError) or type(returned).__name__ == "Failed":  # the latter from `pytest.fail`
        return Fault("check", f"The check {check.attribute} failed: {described(returned)}")
    if isinstance(returned, BaseException):
        # The op is to blame if the check can take the reference's result, or if only the op can have brought NaN.
        if (expected and not isinstance(_called(check, call, expected, expected), BaseException)) or (
            not expected and _brought_nan(call, actual) and not isinstance(returned, NameError | ImportError)
        ):
            return Fault("check", f"The check {check.attribute} raised on the op's result: {described(returned)}")
        raise SpecError(f"The check {check.attribute} raised {described(returned)}")
    if returned is None:
        return None
    conditions = [returned]
    # Two truth values are a pair only where the op gives one. Or else `(False, False)` would pass.
    if _is_sequence(returned) and returned and not _is_boolean(actual.result):
        conditions = [item if is_comparable(item) and not as_tensor(item).dim() else None for item in returned]
    if not all(map(_is_boolean, conditions)):
        return _pairs(check, returned)
    passed = all(as_tensor(condition).all() for condition in conditions)
    return None if passed else Fault("check", f"The check {check.attribute} returned false.")


def _is_boolean(value: Any) -> bool:
    return isinstance(value, bool) or getattr(value, "dtype", None) in (torch.bool, bool)


def _called(check: Target, call: Call, actual: Outcome, expected: Outcome | None) -> Any:
    """What the check returned or raised. It gets its own CPU copy of everything, and an `out` tensor as written."""
    given = {"result": actual.result} | ({"expected": expected.result} if expected else {})
    for path in (operand.path for operand in call.written if operand.role == "out"):
        if written_label(path) in actual.outputs:
            given.setdefault(path, actual.outputs[written_label(path)])

    def look_up(name: str) -> Any:
        return map_leaves(_copied, given[name] if name in given else call.arguments.look_up(name))

    function = resolve(check)
    arguments = named_arguments(function, look_up)
    try:
        returned = function(**arguments)
        return list(returned) if isinstance(returned, Iterator) else returned
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return error


def _copied(leaf: Any) -> Any:
    """With its strides, since a check is the only place where they can be tested."""
    if not isinstance(leaf, Tensor):
        return leaf
    copy = leaf.detach().to("cpu", copy=True)
    if leaf.layout != torch.strided or leaf.is_quantized or copy.stride() == leaf.stride():
        return copy
    strided = torch.empty_strided(leaf.shape, leaf.stride(), dtype=leaf.dtype)
    once = tuple(slice(None if stride else 1) for stride in leaf.stride())
    strided[once] = copy[once]
    return strided


def _brought_nan(call: Call, actual: Outcome) -> bool:
    def has_nan(values: Any) -> bool:
        return any(isinstance(leaf, Tensor) and preprocess(leaf).isnan().any() for _, leaf in leaves(values))

    return has_nan(actual.result) and not has_nan([operand.values for operand in call.operands])


def _pairs(check: Target, returned: Any) -> Pairs:
    named = dict(enumerate([returned] if _is_pair(returned) else returned)) if _is_sequence(returned) else returned
    if not isinstance(named, Mapping) or not all(map(_is_pair, named.values())):
        raise SpecError(
            f"The check {check.attribute} must assert, or return (actual, expected) pairs of tensor-or-scalar-likes."
        )
    return {f"Pair {name!r} of the check": (pair[0], pair[1]) for name, pair in named.items()}


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _is_pair(value: Any) -> bool:
    return _is_sequence(value) and len(value) == 2 and all(map(is_comparable, value))
