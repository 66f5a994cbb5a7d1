"""Host arrays to the device."""

import numpy as np
import torch


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    if device.type == "cuda":  # from pinned memory, the host doesn't wait for the copy
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
