"""What the exported files of every runtime have in common: flat lists of tensors, and a signature that must fit."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch

from tspec.backends.errors import Misfit, Unsupported
from tspec.torch_internals.pytrees import tree_leaves


def check_on_cpu(values: Iterable[Any]) -> None:
    if any(isinstance(x, torch.Tensor) and not x.is_cpu for x in values):
        raise Unsupported("it runs only on the CPU")


def has_scalars(*values: Any) -> bool:
    return any(isinstance(leaf, int | float) for leaf in tree_leaves(values))


def described(dtype: object, shape: Sequence[object]) -> str:
    return f"{str(dtype).removeprefix('torch.')}[{', '.join(map(str, shape))}]"


def misfit(path: Path, takes: Iterable[str], given: Iterable[Any]) -> Misfit:
    gives = (described(x.dtype, x.shape) if isinstance(x, torch.Tensor) else repr(x) for x in given)
    lines = [f"The inputs do not fit {path.name}.", f"the file takes: {', '.join(takes)}"]
    return Misfit("\n".join([*lines, f"the spec gives: {', '.join(gives)}"]))


def as_result(outputs: Sequence[Any]) -> Any:
    return outputs[0] if len(outputs) == 1 else tuple(outputs)
