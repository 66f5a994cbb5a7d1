"""Faster dropout for the CPU, where torch generates its masks slowly and on one core."""

import numpy as np
import torch
from torch import Tensor, nn

LEVELS = 1 << 16  # the probability is rounded to a multiple of 1 / LEVELS


def dropout(states: Tensor, rate: float) -> Tensor:
    """Apply dropout with probability `rate`. On a CPU, the mask comes from 16-bit random numbers made by NumPy."""
    threshold = round(rate * LEVELS)
    if states.device.type != "cpu" or not 0 < threshold < LEVELS:
        return nn.functional.dropout(states, rate)
    generator = np.random.SFC64(int(torch.randint(1 << 62, ())))  # so torch's seed still decides the mask
    draws = generator.random_raw(-(-states.numel() // 4)).view(np.uint16)[: states.numel()]
    mask = np.multiply(draws >= threshold, np.float32(LEVELS / (LEVELS - threshold)), dtype=np.float32)
    return states * torch.from_numpy(mask).view(states.shape).to(states.dtype)


class QuickDropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input


def use_quick_dropout(model: nn.Module) -> None:
    """Convert every `nn.Dropout` in the model to `QuickDropout`."""
    for module in model.modules():
        if type(module) is nn.Dropout:
            module.__class__ = QuickDropout
