"""Copy NumPy arrays to a torch device."""

import numpy as np
import torch


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    if device.type == "cuda":  # a copy from pinned memory doesn't block the host
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
