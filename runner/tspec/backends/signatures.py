"""Takes a call apart into its tensors and the rest. Calls that differ only in the values of tensors share an export."""

from collections.abc import Callable
from typing import Any

import torch

from tspec.torch_internals.pytrees import tree_flatten, tree_leaves

Op = Callable[..., Any]
Arguments = tuple[tuple[Any, ...], dict[str, Any]]
Prepare = Callable[[Op, Arguments], Op]
KEPT_EXPORTS = 16


def tensors_of(arguments: Arguments) -> list[torch.Tensor]:
    return list({id(x): x for x in tree_leaves(arguments) if isinstance(x, torch.Tensor)}.values())


def dense_copy(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().clone(memory_format=torch.contiguous_format)


def signature(arguments: Arguments) -> str:
    numbers: dict[int, int] = {}  # shows where one tensor is passed twice

    def describe(x: object) -> object:
        if isinstance(x, torch.Tensor):
            return numbers.setdefault(id(x), len(numbers)), x.shape, x.stride(), x.dtype, x.device, x.requires_grad
        return x if isinstance(x, int | float | complex | str | torch.Size | torch.device) else [id(x)]

    # As text, because 1 == 1.0 == True and 0.0 == -0.0, while nan != nan.
    leaves, nesting = tree_flatten(arguments)
    return repr((list(map(describe, leaves)), nesting, torch.is_grad_enabled()))


def once_per_signature(prepare: Prepare, op: Op) -> Op:
    exports: dict[str, Op] = {}

    def call(*args: Any, **kwargs: Any) -> Any:
        key = signature((args, kwargs))
        exports[key] = exports.pop(key) if key in exports else prepare(op, (args, kwargs))
        if len(exports) > KEPT_EXPORTS:
            del exports[next(iter(exports))]
        return exports[key](*args, **kwargs)

    return call
