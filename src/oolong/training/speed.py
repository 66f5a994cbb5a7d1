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
LONG_ENOUGH = 0.05  # seconds for one product


@functools.cache
def matmul_rate(hardware: Hardware) -> float:
    """Return the device's floating-point operations per second. It is measured once a week, and cached on disk."""
    if hardware.device == "cuda" and not hardware.gpus:
        return ASSUMED_GPU_RATE[hardware.precision]
    week = date.today().isocalendar()[:2]
    machine = [platform.node(), available_cores(), os.environ.get("OMP_NUM_THREADS"), week]
    return float(disk_cached(["matmul", machine, vars(hardware)], lambda: measure_matmul_rate(hardware)))


def measure_matmul_rate(hardware: Hardware) -> float:
    """Return the FLOP/s of a large matrix product.

    It starts small and grows, since a CPU without bf16 instructions takes a minute over the largest product in bf16.
    """
    size = 256
    largest = 2048 if hardware.device == "cpu" else 8192
    while (seconds := _product_seconds(size, hardware)) < LONG_ENOUGH and size < largest:
        size *= 2
    return 2 * size**3 / seconds


def _product_seconds(size: int, hardware: Hardware, repeats: int = 8) -> float:
    """Time several products of two square matrices, and return the fastest time."""
    import torch

    from oolong.training.runner import DTYPES

    matrix = torch.rand(size, size, device=hardware.device, dtype=DTYPES.get(hardware.precision, torch.float32))
    product = torch.empty_like(matrix)
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        torch.mm(matrix, matrix, out=product)[0, 0].item()  # reading a value waits for the device
        seconds.append(time.perf_counter() - began)
    return min(seconds)
