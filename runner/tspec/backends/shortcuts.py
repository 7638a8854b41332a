"""Spares an export the work that has no bearing on its result, which is most of it for a single op."""

import contextlib
import functools
import gc
import pkgutil
from collections.abc import Iterator
from unittest import mock

# Functions of torch that build the same tables for every export, by the backend that calls them.
_COMPOSITE_OPS = "torch._export.utils._materialize_cpp_cia_ops"
_ONNX_FUNCTIONS = "torch.onnx._internal.exporter._registration.ONNXRegistry.from_torchlib"
_REPEATED = {
    "onnxruntime": [_COMPOSITE_OPS, _ONNX_FUNCTIONS],
    "executorch": [_COMPOSITE_OPS],
    "xnnpack": [_COMPOSITE_OPS],
}


@functools.cache
def _remembering(function: str) -> object:
    return staticmethod(functools.cache(pkgutil.resolve_name(function)))


@contextlib.contextmanager
def shortcuts(backend: str) -> Iterator[None]:
    with contextlib.ExitStack() as restore:
        for function in _REPEATED.get(backend, ()):
            with contextlib.suppress(AttributeError, ImportError):  # they are private, so another torch may lack them
                restore.enter_context(mock.patch(function, _remembering(function)))
        if gc.isenabled():  # each full collection walks all of torch
            gc.disable()
            restore.callback(gc.enable)
        yield
