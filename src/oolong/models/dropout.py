"""Dropout for the CPU, where torch draws its masks slowly and on one core."""

import numpy as np
import torch
from torch import Tensor, nn

LEVELS = 1 << 16  # a rate is rounded to a multiple of one over this


def dropout(states: Tensor, rate: float) -> Tensor:
    cut = round(rate * LEVELS)
    if states.device.type != "cpu" or not 0 < cut < LEVELS:
        return nn.functional.dropout(states, rate)
    bits = np.random.SFC64(int(torch.randint(1 << 62, ())))  # so torch's seed still decides the mask
    draws = bits.random_raw(-(-states.numel() // 4)).view(np.uint16)[: states.numel()]
    mask = np.multiply(draws >= cut, np.float32(LEVELS / (LEVELS - cut)), dtype=np.float32)
    return states * torch.from_numpy(mask).view(states.shape).to(states.dtype)


class QuickDropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input


def use_quick_dropout(model: nn.Module) -> None:
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Dropout:
                setattr(parent, name, QuickDropout(child.p).train(child.training))
