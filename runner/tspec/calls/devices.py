"""Waits for a device."""

import torch


def synchronize(device: torch.device) -> None:
    """An error in a kernel shows only once the device has finished it."""
    if device.type != "cpu" and (wait := getattr(getattr(torch, device.type, None), "synchronize", None)):
        wait(device) if device.type in ("cuda", "xpu") else wait()
