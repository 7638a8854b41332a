"""Each file here is one check, except those whose names start with an underscore. It defines three things.

`INFO` is its `CheckInfo`. `run(case)` gives the fault that it finds in a `CaseContext`, or None. `script(script)` adds
the lines with which a saved `Script` finds that fault again; those may call the file's other public functions, whose
source is then copied.
"""

from importlib import import_module
from types import ModuleType

from tspec.check_list import CHECKS


def _load(name: str) -> ModuleType:
    module = import_module(f"{__name__}.{name}")
    if missing := [function for function in ("run", "script") if not hasattr(module, function)]:
        raise ImportError(f"The check {name} has no `{missing[0]}` function.")
    return module


MODULES = {name: _load(name) for name in CHECKS}
