"""How fast this machine multiplies matrices."""

import os
import platform
import time
from datetime import date

from oolong.common.cache import remember
from oolong.training.hardware import Hardware


def matmul_rate(hardware: Hardware) -> float:
    """Floating-point operations a second, measured once a week."""
    machine = [
        platform.node(),
        os.cpu_count(),
        os.environ.get("OMP_NUM_THREADS"),
        date.today().isocalendar()[:2],
    ]
    return float(remember(["matmul", machine, vars(hardware)], lambda: measure_matmul_rate(hardware)))


def measure_matmul_rate(hardware: Hardware, repeats: int = 8) -> float:
    import torch

    from oolong.training.runner import DTYPES

    size = 2048 if hardware.device == "cpu" else 8192
    matrix = torch.rand(size, size, device=hardware.device, dtype=DTYPES.get(hardware.precision, torch.float32))
    product, seconds = torch.empty_like(matrix), []
    for _ in range(repeats):
        began = time.perf_counter()
        torch.mm(matrix, matrix, out=product)[0, 0].item()
        seconds.append(time.perf_counter() - began)
    return 2 * size**3 / min(seconds)
