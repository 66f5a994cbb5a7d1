"""Save and load the state of a training run as one safetensors file, from which it resumes exactly."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from oolong.common.files import atomic_write
from oolong.common.progress import log

FORMAT = 1


def save_checkpoint(path: Path, optimizer: torch.optim.Optimizer, progress: dict[str, Any]) -> None:
    """Save the trainable weights and the optimiser's state, with `progress` as JSON metadata."""
    tensors = {}
    for i, parameter in enumerate(optimizer.param_groups[0]["params"]):
        tensors[f"{i}.weight"] = parameter.detach()
        tensors |= {f"{i}.{name}": value for name, value in optimizer.state.get(parameter, {}).items()}
    with atomic_write(path) as temporary:
        save_file(tensors, temporary, {"format": str(FORMAT), "progress": json.dumps(progress)})


def load_checkpoint(path: Path, optimizer: torch.optim.Optimizer) -> dict[str, Any] | None:
    """Restore the weights and the optimiser, and return the saved `progress`.

    If the checkpoint is missing or unreadable, change nothing and return None.
    """
    if not path.exists():
        return None
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            tensors = {name: file.get_tensor(name) for name in list(file.keys())}
    except (SafetensorError, OSError):
        metadata = {}
    if metadata.get("format") != str(FORMAT):
        log(f"The checkpoint {path} can't be read; training starts again.")
        return None
    parameters = optimizer.param_groups[0]["params"]
    state: dict[int, dict[str, torch.Tensor]] = {}
    for key, tensor in tensors.items():
        index, name = key.split(".")
        if name == "weight":
            parameters[int(index)].data.copy_(tensor)
        else:
            state.setdefault(int(index), {})[name] = tensor.clone()
    optimizer.load_state_dict({"state": state, "param_groups": optimizer.state_dict()["param_groups"]})
    return dict(json.loads(metadata["progress"]))
