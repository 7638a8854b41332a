"""Finds what a spec's Python names stand for."""

import difflib
import importlib
import inspect
import pkgutil
import re
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from tspec.calls.errors import SpecError, described
from tspec.calls.importing import import_file
from tspec.spec.arguments import Target


@cache
def import_source(source: str) -> ModuleType:
    """A module by its name, or by the path of its file."""
    try:
        if not source.endswith(".py"):
            return importlib.import_module(source)
        if not Path(source).is_file():
            raise FileNotFoundError("there is no such file")
        importlib.invalidate_caches()  # the file may be newer than Python's listing of its folder
        return import_file(source)
    except (Exception, SystemExit) as error:
        raise SpecError(f"{source} does not import: {described(error)}") from None


@cache
def load_library(path: str) -> None:
    """A shared library that registers ops as it loads."""
    try:
        torch.ops.load_library(path)
    except OSError as error:  # its cause names the symbol or the other library that is missing
        raise SpecError(f"{path} does not load: {error.__cause__ or error}") from None


@cache
def resolve(target: Target) -> Any:
    source = target.file or target.module
    found: Any = import_source(str(source)) if source else None
    walked = []
    for name in target.attribute.split("."):
        walked.append(name)
        try:
            found = getattr(found, name) if found is not None else import_source(name)
        except (AttributeError, RuntimeError):
            try:
                found = pkgutil.resolve_name(".".join(walked)) if not source else getattr(found, name)
            except (ImportError, AttributeError, RuntimeError):
                near = "".join(f" Did you mean `{near}`?" for near in difflib.get_close_matches(name, dir(found), n=1))
                hint = " A custom op needs its module under `import`." if walked[:2] == ["torch", "ops"] else ""
                owner = source or ".".join(walked[:-1])
                raise SpecError(f"{target} does not import: {owner} has no `{name}`.{near}{hint}") from None
    if not callable(found):
        raise SpecError(f"{target} is a {type(found).__name__}, which cannot be called.")
    return found


@cache
def takes_expected(check: Target) -> bool:
    return "expected" in inspect.signature(resolve(check)).parameters


def is_torchs_own(op: Target) -> bool:
    """Whether the spec names it as part of torch, by `torch.softmax` or `torch.nn.functional:silu`. No custom op is."""
    return op.file is None and bool(re.match(r"torch\b(?!\.ops\.(?!aten\.))", op.module or op.attribute))
