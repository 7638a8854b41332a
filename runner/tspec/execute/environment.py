"""The devices and versions of this process."""

import contextlib
import importlib
import importlib.metadata
import importlib.util
import platform
from functools import cache

import torch

from tspec.calls.errors import Skip, SpecError, first_line
from tspec.data.arguments import torch_device

_RUNTIMES = ("torch-tspec", "numpy", "triton", "onnxruntime", "executorch")


def versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "torch": str(torch.__version__)}
    for name in _RUNTIMES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[name.removeprefix("torch-")] = importlib.metadata.version(name)
    return found


def describe_device(name: str) -> str:
    kind = name.partition(":")[0]
    if kind == "cpu":
        return f"{platform.machine()} ({torch.backends.cpu.get_cpu_capability()})"
    with contextlib.suppress(Exception):
        return str(getattr(torch, kind).get_device_name(name))
    return kind


def accelerators() -> list[str]:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    return [f"{accelerator.type}:{index}" for index in range(torch.accelerator.device_count())] if accelerator else []


def warm_up() -> None:
    """Imports what the first gradient or decomposition would."""
    importlib.import_module("torch.fx.experimental.symbolic_shapes")
    # Dynamo imports Triton, which must wait until a user's file has had the chance to set TRITON_INTERPRET.
    if not importlib.util.find_spec("triton"):
        importlib.import_module("torch._dynamo")


@cache
def present_device(name: str) -> torch.device:
    try:
        device = torch_device(name)
    except RuntimeError:
        raise SpecError(
            f"`{name}` is not a device that torch knows. A custom one needs its module under `import`."
        ) from None
    if device.type == "meta":
        raise SpecError("The device `meta` holds no values, so nothing on it can be compared.")
    is_available = getattr(getattr(torch, device.type, None), "is_available", None)
    if device.type != "cpu":
        if is_available and not is_available():
            raise Skip("no_device", f"There is no {device.type} device here.")
        try:
            torch.zeros(1).to(device).cpu()
        except Exception as error:
            raise Skip("no_device", f"There is no {name} device here ({first_line(error)[:120]}).") from None
    return device


def allow_tf32(allowed: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed
