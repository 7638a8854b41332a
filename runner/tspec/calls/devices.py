"""What the runner asks of a device. Each goes through the device's module, such as `torch.cuda`, which may lack it."""

import ctypes
import sys
from contextlib import suppress
from typing import Any

import torch


def _function(device: torch.device, name: str) -> Any:
    return None if device.type == "cpu" else getattr(getattr(torch, device.type, None), name, None)


def synchronize(device: torch.device) -> None:
    """An error in a kernel shows only once the device has finished it."""
    if wait := _function(device, "synchronize"):
        wait(device) if device.type in ("cuda", "xpu") else wait()


def finish_current_stream(device: torch.device) -> None:
    """Waits for what is queued on it, unless that is being captured in a graph."""
    current_stream = _function(device, "current_stream")
    is_capturing = _function(device, "is_current_stream_capturing")
    if current_stream and not (is_capturing and is_capturing()):
        current_stream(device).synchronize()


def has_graphs(device: torch.device) -> bool:
    return _function(device, "CUDAGraph") is not None


def has_tf32(device: torch.device) -> bool:
    is_supported = _function(device, "is_tf32_supported")
    return bool(is_supported and is_supported())


def waiting_source(device: torch.device) -> list[str]:
    """The same for a saved script, in which this device is the current one."""
    return [f"torch.{device.type}.synchronize()"] if _function(device, "synchronize") else []


def sticky_error(device: torch.device) -> RuntimeError | None:
    """The error of a kernel that has left the device unusable for this process, as an illegal access does."""
    for _ in range(2):  # an error that is raised only once has done no lasting harm
        try:
            synchronize(device)
            return None
        except RuntimeError as raised:
            error = raised
    return error


def accelerator_in_use() -> torch.device | None:
    """The accelerator, if this process has started it. Even a case on the CPU may have."""
    accelerator = torch.accelerator.current_accelerator()
    is_initialized = accelerator and _function(accelerator, "is_initialized")
    return accelerator if is_initialized and is_initialized() else None


def current_index(device: torch.device) -> int:
    current_device = _function(device, "current_device")
    return int(current_device()) if current_device else 0


def make_current(device: torch.device, index: int) -> None:
    """Triton and most extensions launch on the current device, wherever their tensors are."""
    if set_device := _function(device, "set_device"):
        set_device(index)


def release_memory(device: torch.device) -> None:
    """Gives back the freed memory that torch keeps, which other workers on the device may need."""
    if empty_cache := _function(device, "empty_cache"):
        with suppress(RuntimeError):
            empty_cache()


def release_heap() -> None:
    """Gives back what glibc keeps of small tensors, such as a reference's blocks, before a large one needs room."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def free_share(device: torch.device) -> float:
    """How much of the device's memory is free, from 0 to 1. One that does not tell counts as full."""
    release_memory(device)
    mem_get_info = _function(device, "mem_get_info")
    free, total = mem_get_info(device) if mem_get_info else (0, 1)
    return float(free / total)


def total_memory(device: torch.device) -> int:
    """In bytes, or 0 if the device does not tell. Unlike `mem_get_info`, this starts no context on it."""
    properties = _function(device, "get_device_properties")
    return int(getattr(properties(device), "total_memory", 0)) if properties else 0
