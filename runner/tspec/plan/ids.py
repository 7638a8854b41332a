"""Case ids: readable, and made only of characters that `pytest -k` accepts, where the user's own names are."""

from tspec.plan.binding import Binding, choices
from tspec.plan.case import Case
from tspec.plan.contents import describe_layout
from tspec.spec.arguments import Constant, OneOf, TorchConstant
from tspec.spec.model import DimRun


def describe_case(case: Case, binding: Binding) -> str:
    """What goes between the brackets of the id: `float32-cpu-B:8-N:33-x:padded+ties`."""
    variant = binding.variant
    words = [variant.name] if variant.name else []
    words += [case.dtype, case.device]
    if case.backend != "eager":
        words.append(case.backend.rpartition("/")[2])
    for name, size in case.dims.items():
        if isinstance(size, tuple):
            words.append(f"{name}:{_shape(size)}")
        elif isinstance(dim := variant.dims[name], DimRun) or len(dim) > 1:
            words.append(f"{name}:{size}")
    words += [f"{key.rstrip('?')}:{_pick(key, pick, binding)}" for key, pick in case.picks.items()]
    for path in {**case.layouts, **case.patterns}:
        layout = [describe_layout(case.layouts[path])] if path in case.layouts else []
        pattern = [case.patterns[path]] if path in case.patterns else []
        words.append(f"{path}:{'+'.join(layout + pattern)}")
    return "-".join(words)


def _shape(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape)) or "0d"


def _pick(key: str, pick: int, binding: Binding) -> object:
    argument = binding.arguments.get(key.rstrip("?"))
    if isinstance(argument, OneOf) and key.endswith("?"):
        match choices(argument)[pick]:
            case Constant(value) | TorchConstant(value) if str(value).isprintable() and 0 < len(str(value)) < 24:
                return value
    if key.endswith("?"):
        return f"choice{pick + 1}"
    if key in binding.blanks:
        return _shape(binding.blanks[key][1].shape or ())
    return binding.argument(key) if argument else pick
