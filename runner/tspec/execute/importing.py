"""Imports a Python file by its path. Saved scripts hold a copy of this source, so it needs nothing of tspec."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType


def import_file(path: str) -> ModuleType:
    """The file's module, which can import its neighbours, as a script or as a member of its package."""
    file = Path(path)
    root, name = file.parent, file.stem
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, name = root.parent, f"{root.name}.{name}"
    known = sys.modules.get(name)
    if known and getattr(known, "__file__", None) != path:  # another file has taken the name
        name = f"{name}_{path.encode().hex()}"
    if name not in sys.modules:
        found = importlib.util.spec_from_file_location(name, file)
        assert found and found.loader
        sys.path.insert(0, str(root))
        sys.modules[name] = importlib.util.module_from_spec(found)
        try:
            found.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
        finally:
            sys.path.remove(str(root))
            sys.path.append(str(root))  # for imports inside functions, where it must not hide a library
    return sys.modules[name]
