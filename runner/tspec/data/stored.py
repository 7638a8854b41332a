"""Reads `{file: ..., key: ...}` tensors. No format is allowed to run code."""

from functools import lru_cache
from pathlib import Path

import numpy
import torch
from torch import Tensor

from tspec.plan.errors import PlanError
from tspec.spec.arguments import Stored


@lru_cache(maxsize=8)
def read_file(path: Path) -> object:
    if path.suffix.lower() == ".safetensors":
        from safetensors.torch import load_file

        return load_file(path)
    if path.suffix.lower() == ".npy":
        return torch.from_numpy(numpy.load(path, allow_pickle=False))
    return torch.load(path, map_location="cpu", weights_only=True)


def read_tensor(stored: Stored) -> Tensor:
    content = read_file(stored.path)
    if isinstance(content, dict):
        if stored.key is None and len(content) == 1:
            (content,) = content.values()
        elif stored.key in content:
            content = content[stored.key]
        else:
            wanted = f"no key {stored.key!r}" if stored.key else "several tensors, so it needs a `key`"
            raise PlanError(f"{stored.path} has {wanted}; its keys are {', '.join(map(str, list(content)[:20]))}")
    if not isinstance(content, Tensor):
        raise PlanError(f"{stored.path} holds a {type(content).__name__} where a tensor is needed")
    return content.detach()
