"""Hands each call of torch to a handler, which makes it and returns its result."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch.overrides import TorchFunctionMode, resolve_name

from tspec.capture.calls import Function
from tspec.torch_internals.dispatcher import Op, OpModeOutsideDynamo

Handler = Callable[[str, Function, Sequence[Any], Mapping[str, Any]], Any]  # gets the op's name as a spec writes it


class OpCalls(OpModeOutsideDynamo):
    """The ops of ATen and of custom libraries, those of a backward pass too."""

    def __init__(self, handler: Handler) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._handler = handler

    def handle(self, op: Op, args: Any, kwargs: Any) -> Any:
        return self._handler(f"torch.ops.{op}", op, args, kwargs)


class FunctionCalls(TorchFunctionMode):
    """Torch's Python functions and tensor methods, as the calling code spells them."""

    def __init__(self, handler: Handler) -> None:
        super().__init__()
        self._handler = handler

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = resolve_name(function) or f"{getattr(function, '__module__', None) or 'torch'}.{function.__name__}"
        return self._handler(name if name.startswith("torch.") else f"torch.ops.{name}", function, args, kwargs or {})
