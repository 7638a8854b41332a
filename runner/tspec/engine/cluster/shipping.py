"""A spec's own files, and their paths on a machine that keeps a copy of them under a folder of its own."""

import io
import os
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any, TypeVar

from tspec.spec.arguments import Target
from tspec.spec.model import Spec

T = TypeVar("T")

_PYTHON_FILE = re.compile(r"(/.*\.py)(:[\w.]+)?")  # as `import` and `backend` name one
_FILE_NAME = re.compile(r"""["'/]?([\w.-]+(?:/[\w.-]+)*\.\w+)["']""")


def moved_under(root: str, value: T) -> T:
    """The value with each path of a user's file changed to that of its copy."""

    def move(item: object) -> object:
        if isinstance(item, Path) and item.is_absolute():
            return Path(f"{root}{item}")
        return f"{root}{item}" if isinstance(item, str) and _PYTHON_FILE.fullmatch(item) else None

    return _rewritten(value, move)


def moved_back(root: str, value: T) -> T:
    """The value with the user's own paths again, also inside messages."""

    def move(item: object) -> object:
        return type(item)(str(item).replace(root, "")) if isinstance(item, str | Path) and root in str(item) else None

    return _rewritten(value, move)


def files_of(spec: Spec) -> set[Path]:
    """The files that the spec names, the local modules that those import, and the files beside them that they name."""
    files: set[Path] = set()
    modules = {name for variant in spec.variants for name in (*variant.imports, *variant.requires, *variant.backends)}

    def note(item: object) -> None:
        if isinstance(item, Target) and not item.file:
            modules.add(item.module or item.attribute)
        elif isinstance(item, Path):
            files.add(item)
        elif isinstance(item, str) and (named := _PYTHON_FILE.fullmatch(item)):
            files.add(Path(named[1]))

    _rewritten(spec.variants, note)
    finder = ModuleFinder([os.getcwd(), *{str(file.parent) for file in files}])
    for name in modules:
        with suppress(ImportError, SyntaxError, ValueError):  # it is installed, or the worker will say what is wrong
            finder.import_hook(name.partition(":")[0])
    for file in [file for file in files if file.suffix == ".py"]:
        with suppress(ImportError, SyntaxError, ValueError, OSError):
            finder.run_script(str(file))
    files.update(Path(path) for module in finder.modules.values() if (path := vars(module)["__file__"]))
    for source in [file for file in files if file.suffix == ".py" and file.is_file()]:
        names = _FILE_NAME.findall(source.read_text(errors="replace"))
        files.update(Path(os.path.normpath(source.parent / name)) for name in names)
    return {file for file in files if os.path.isfile(file)}


def _rewritten(value: T, change: Callable[[object], object]) -> T:
    """A deep copy, in which each item that `change` has an answer for is replaced by it."""
    replacements: list[object] = []

    class Writer(pickle.Pickler):
        def persistent_id(self, item: object) -> int | None:
            if (replacement := change(item)) is None:
                return None
            replacements.append(replacement)
            return len(replacements) - 1

    class Reader(pickle.Unpickler):
        def persistent_load(self, index: Any) -> object:
            return replacements[index]

    Writer(stream := io.BytesIO()).dump(value)
    copy: T = Reader(io.BytesIO(stream.getvalue())).load()
    return copy
