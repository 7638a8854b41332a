"""Each file here is one check, except those whose names start with an underscore. It defines three things.

`INFO` is its `CheckInfo`. `run(case)` gives the fault that it finds in a `CaseContext`, or None. `script(script)` adds
the lines with which a saved `Script` finds that fault again; those may call the file's other public functions, whose
source is then copied.
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType

from tspec.calls.context import CaseContext
from tspec.calls.errors import Skip, SpecError
from tspec.check_list import CHECKS, CheckInfo

_ORDINARY = {name: info for name, info in CHECKS.items() if not info.is_promise}


def run_checks(case: CaseContext, is_chosen: Callable[[CheckInfo], bool] | None = None) -> None:
    """Adds to the case's faults what the checks find in its current attempt. Those of promises are left out."""
    waived = case.variant.waived_guards
    lacking = {"result"} if case.attempt.error or case.variant.raises else set()
    if case.call.has_planted_nan:
        lacking.add("numbers")
    if not case.subject.backend.keeps_layouts:
        lacking.add("keeps_layouts")
    for name, info in _ORDINARY.items():
        if (lacking and not lacking.isdisjoint(info.needs)) or (case.pairs is None and "form" in info.needs):
            continue
        if (is_chosen and not is_chosen(info)) or (waived and waived.issuperset(info.kinds)):
            continue
        try:
            fault = MODULES[name].run(case)
        except (Skip, SpecError):
            if case.faults:  # what an earlier check found may well be why this one cannot judge
                continue
            raise
        if fault and fault.kind not in waived:
            case.faults.append(fault._replace(check=name))


def _load(name: str) -> ModuleType:
    module = import_module(f"{__name__}.{'promises.' * CHECKS[name].is_promise}{name}")
    if missing := [function for function in ("run", "script") if not hasattr(module, function)]:
        raise ImportError(f"The check {name} has no `{missing[0]}` function.")
    return module


MODULES = {name: _load(name) for name in CHECKS}
