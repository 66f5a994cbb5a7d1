"""Choosing the device and the precision."""

import gc
import os
import sys
from dataclasses import dataclass
from importlib import metadata

from oolong.common.errors import InputError


@dataclass(frozen=True)
class Hardware:
    device: str  # cpu, cuda or mps
    precision: str  # fp32, bf16 or fp16
    gpus: int = 0  # on this machine: 0 when planning for a cluster

    @property
    def micro_batch_tokens(self) -> int:
        return {"cpu": 1024, "mps": 4096, "cuda": 32768}[self.device]


def choose_hardware(device: str = "auto", precision: str = "auto") -> Hardware:
    """The best device here, with mixed precision on a GPU."""
    # Importing torch takes seconds, and its CPU build has nothing to find.
    cpu_build = metadata.version("torch").endswith("+cpu") and sys.platform != "darwin"
    on_cpu = device == "cpu" or (cpu_build and device == "auto")
    found = Hardware("cpu", "fp32") if on_cpu else _detect(device)
    if precision == "fp16" and found.device == "cpu":
        raise InputError("precision: fp16 needs a GPU; use fp32 or bf16")
    return found if precision == "auto" else Hardware(found.device, precision, found.gpus)


def _detect(device: str) -> Hardware:
    import torch

    if device in ("auto", "cuda") and torch.cuda.is_available():
        native_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return Hardware("cuda", "bf16" if native_bf16 else "fp16", torch.cuda.device_count())
    if device in ("auto", "mps") and torch.backends.mps.is_available():
        return Hardware("mps", "bf16" if torch.backends.mps.is_macos_or_newer(14, 0) else "fp32", 1)
    if device != "auto":
        raise InputError(f"device: torch finds no {device} device here; use `device: auto`")
    return Hardware("cpu", "fp32")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def visible_gpus(hardware: Hardware) -> list[str]:
    """Each CUDA device, as CUDA_VISIBLE_DEVICES would name it."""
    if hardware.device != "cuda":
        return []
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return (named.split(",") if named else [str(i) for i in range(hardware.gpus)])[: hardware.gpus]


def check_hardware(hardware: Hardware) -> None:
    """Check, where a job runs, that the machine has what was planned for."""
    if hardware.device == "cuda" and _detect("cuda").precision == "fp16" and hardware.precision == "bf16":
        raise InputError("this GPU has no bf16; set `precision: fp16`")


def release_memory() -> None:
    """Give back what a finished job held, for the next one or for another process on this GPU."""
    gc.collect()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.empty_cache()
