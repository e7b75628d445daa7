"""Selecting a device, and copying arrays to it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

CPU = torch.device("cpu")


def find_device(name: Any) -> torch.device | None:
    """Return the device for the parameter `device`, or None if it is not available."""
    accelerator = None if name == "cpu" else torch.accelerator.current_accelerator(True)
    if name == "auto":
        return accelerator or CPU
    try:
        device = torch.device(name)
    except RuntimeError, TypeError:
        raise ValueError(
            f"device must be 'cpu', 'auto' or a torch device such as 'cuda:0'; got {name!r}."
        ) from None
    if device.type == "cpu":
        return device
    if accelerator is None or accelerator.type != device.type:
        return None
    return device if (device.index or 0) < torch.accelerator.device_count() else None


def to_tensor(array: np.ndarray, device: torch.device) -> Tensor:
    """Return a tensor on `device`. On a CPU, it shares the memory of a writable `array`."""
    return torch.from_numpy(array if array.flags.writeable else array.copy()).to(device)
