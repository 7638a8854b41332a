"""Finds what a spec's Python names stand for."""

import difflib
import importlib
import pkgutil
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from tspec.execute.errors import SpecError, described
from tspec.execute.importing import import_file
from tspec.spec.arguments import Target

_folders: set[Path] = set()


def import_source(source: str) -> ModuleType:
    """A module by its name, or by the path of its file."""
    try:
        if not source.endswith(".py"):
            return importlib.import_module(source)
        _forget_namesakes(Path(source))
        return import_file(source)
    except (Exception, SystemExit) as error:
        raise SpecError(f"{source} does not import: {described(error)}") from None


def _forget_namesakes(file: Path) -> None:
    """Two spec folders may each have a `helpers.py`, and each must get its own."""
    for name, module in list(sys.modules.items()) if _folders - {file.parent} else ():
        origin = vars(module).get("__file__") if "." not in name and isinstance(module, ModuleType) else None
        if origin and Path(origin).parent in _folders - {file.parent} and (file.parent / f"{name}.py").is_file():
            del sys.modules[name]
    _folders.add(file.parent)
    # A file that is named like a library must not take that library's place.
    if file.stem in sys.stdlib_module_names and file.stem.isidentifier() and file.stem not in ("this", "antigravity"):
        importlib.import_module(file.stem)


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
