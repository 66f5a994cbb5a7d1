"""Measure how fast this machine multiplies matrices, for time estimates."""

import functools
import os
import platform
import time
from datetime import date

from oolong.common.cache import disk_cached
from oolong.training.hardware import Hardware, available_cores

# FLOP/s of a cluster's GPUs, which a login node can't measure.
ASSUMED_GPU_RATE = {"bf16": 2e14, "fp16": 1e14, "fp32": 1.5e13}


@functools.cache
def matmul_rate(hardware: Hardware) -> float:
    """Return the device's floating-point operations per second. It is measured once a week, and cached on disk."""
    if hardware.device == "cuda" and not hardware.gpus:
        return ASSUMED_GPU_RATE[hardware.precision]
    week = date.today().isocalendar()[:2]
    machine = [platform.node(), available_cores(), os.environ.get("OMP_NUM_THREADS"), week]
    return float(disk_cached(["matmul", machine, vars(hardware)], lambda: measure_matmul_rate(hardware)))


def measure_matmul_rate(hardware: Hardware, repeats: int = 8) -> float:
    """Time several large matrix products, and return the FLOP/s of the fastest."""
    import torch

    from oolong.training.runner import DTYPES

    size = 2048 if hardware.device == "cpu" else 8192
    matrix = torch.rand(size, size, device=hardware.device, dtype=DTYPES.get(hardware.precision, torch.float32))
    product = torch.empty_like(matrix)
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        torch.mm(matrix, matrix, out=product)[0, 0].item()  # reading a value waits for the device
        seconds.append(time.perf_counter() - began)
    return 2 * size**3 / min(seconds)
