"""The backends that come with tspec. Each has a module here and an extra of its name, and defines `prepare`."""

import functools
from importlib import import_module
from importlib.util import find_spec

from tspec.backends.backend import Backend
from tspec.backends.errors import BackendMissing
from tspec.backends.signatures import once_per_signature
from tspec.backends.source import standalone
from tspec.backends.supervision import OnExport, exporting, silenced, supervised

PACKAGES = {
    "compile": (),
    "onnxruntime": ("onnxruntime", "onnx", "onnxscript"),
    "executorch": ("executorch",),
    "xnnpack": ("executorch",),
}


def built_in_backend(name: str, on_export: OnExport) -> Backend:
    install = f'Install it with: pip install "torch-tspec[{name}]"'
    if missing := [package for package in PACKAGES[name] if find_spec(package) is None]:
        raise BackendMissing(f"The backend {name} needs {', '.join(missing)}. {install}")
    with exporting(on_export), silenced():
        try:
            module = import_module(f"tspec.backends.{name}")  # first, since it turns telemetry off
            for package in PACKAGES[name]:
                import_module(package)
        except ImportError as error:
            raise BackendMissing(f"The backend {name} does not import: {error}. {install}") from error
        if in_torch := name == "compile":
            _require_compiler()
    return Backend(
        functools.partial(once_per_signature, supervised(name, module.prepare, on_export)),
        f"{standalone(module)}\n\ndef wrap(op):\n    return once_per_signature(prepare, op)\n",
        keeps_layouts=in_torch,
        gradients=in_torch,
    )


def _require_compiler() -> None:
    from torch._inductor.cpp_builder import get_cpp_compiler

    try:
        get_cpp_compiler()
    except RuntimeError as error:
        raise BackendMissing(
            "The backend compile needs a C++ compiler. Install one (apt install g++), or name one in CXX."
        ) from error
