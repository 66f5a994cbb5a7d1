"""Choose the device and the floating-point precision. torch is only imported if it is needed."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import psutil

from oolong.common.errors import InputError, unknown_name

DEVICES = ("auto", "cpu", "cuda", "mps")
PRECISIONS = ("auto", "fp32", "bf16", "fp16")


@dataclass(frozen=True)
class Hardware:
    device: str  # cpu, cuda or mps
    precision: str  # fp32, bf16 or fp16
    gpus: int = 0  # how many this machine has; 0 when planning for a cluster

    @property
    def micro_batch_tokens(self) -> int:
        """The initial limit on a micro-batch's tokens. The runner lowers it if memory runs out."""
        return {"cpu": 1024, "mps": 4096, "cuda": 32768}[self.device]


def choose_hardware(device: str = "auto", precision: str = "auto", bf16_on_cpu: bool = False) -> Hardware:
    """Resolve the settings. "auto" picks the best device on this machine, and bf16 on a GPU that has it.

    With `bf16_on_cpu`, it also picks bf16 on a CPU that has it. It never picks fp16, whose narrow range many models
    overflow, and a checkpoint doesn't say whether it is one of them.
    """
    if device not in DEVICES:
        raise unknown_name("device", device, DEVICES)
    if precision not in PRECISIONS:
        raise unknown_name("precision", precision, PRECISIONS)
    # Importing torch takes seconds, and a CPU-only build would find no GPU anyway.
    cpu_build = metadata.version("torch").endswith("+cpu") and sys.platform != "darwin"
    on_cpu = device == "cpu" or (cpu_build and device == "auto")
    detected = Hardware("cpu", "fp32") if on_cpu else _detect(device)
    if precision == "fp16" and detected.device == "cpu":
        raise InputError("precision: fp16 needs a GPU; use fp32 or bf16")
    if precision == "auto" and bf16_on_cpu and detected.device == "cpu" and cpu_has_bf16():
        precision = "bf16"
    return detected if precision == "auto" else Hardware(detected.device, precision, detected.gpus)


def _detect(device: str) -> Hardware:
    import torch

    if device in ("auto", "cuda") and torch.cuda.is_available():
        native_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return Hardware("cuda", "bf16" if native_bf16 else "fp32", torch.cuda.device_count())
    if device in ("auto", "mps") and torch.backends.mps.is_available():
        return Hardware("mps", "bf16" if torch.backends.mps.is_macos_or_newer(14, 0) else "fp32", 1)
    if device != "auto":
        raise InputError(f"device: torch finds no {device} device here; use `device: auto`")
    return Hardware("cpu", "fp32")


def cpu_has_bf16() -> bool:
    """Return whether this is an x86 CPU with bfloat16 instructions (AVX512-BF16 or AMX), under Linux."""
    info = Path("/proc/cpuinfo")
    return info.is_file() and b"avx512_bf16" in info.read_bytes()


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def visible_gpus(hardware: Hardware) -> list[str]:
    """Return the id of each CUDA device, in the form that CUDA_VISIBLE_DEVICES takes."""
    if hardware.device != "cuda":
        return []
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return (visible.split(",") if visible else [str(i) for i in range(hardware.gpus)])[: hardware.gpus]


def check_hardware(hardware: Hardware) -> None:
    """Raise an InputError if the machine that runs a job lacks the planned CUDA device or precision."""
    if hardware.device == "cuda" and _detect("cuda").precision != "bf16" and hardware.precision == "bf16":
        raise InputError("this GPU has no bf16; set `precision: fp32`")


def device_memory(hardware: Hardware) -> int:
    """Return the bytes of memory of this machine's smallest GPU or, without CUDA, of the machine."""
    if hardware.device != "cuda":
        return int(psutil.virtual_memory().total)
    import torch

    return min(torch.cuda.get_device_properties(i).total_memory for i in range(hardware.gpus))


@contextmanager
def deterministic_algorithms(enabled: bool) -> Iterator[None]:
    """If `enabled`, torch uses only deterministic kernels within the block, and raises an error where it has none."""
    if not enabled:
        yield
        return
    import torch

    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    before = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before[0], warn_only=before[1])


def cuda_has_failed() -> bool:
    """Return whether this process has had a CUDA error, such as a failed assertion, that every later call repeats."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            return True
    return False


def release_memory() -> None:
    """Free a finished job's memory, for the next job or for another process on the same GPU."""
    gc.collect()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized() and not cuda_has_failed():
        torch.cuda.empty_cache()
