"""Layers that the recurrent networks share. All take batches that are padded on the right."""

from types import SimpleNamespace

import torch
from torch import Tensor, nn

from oolong.models.execution.forward import RECURRENT


class RecurrentModel(nn.Module):
    """A base class with the parts of a transformers model's interface that the training loop uses."""

    config = SimpleNamespace(model_type=RECURRENT)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def get_input_embeddings(self) -> None:
        return None

    def full_precision(self) -> torch.autocast:
        """Turn autocast off: LSTMs gain little from half precision, and not every device supports it for them."""
        return torch.autocast(self.device.type, enabled=False)


def reverse(states: Tensor, mask: Tensor) -> Tensor:
    """Reverse each sequence of `states` (batch, length, width), and leave its padding at the end."""
    positions = torch.arange(mask.shape[1], device=mask.device)
    order = torch.where(mask.bool(), mask.sum(1, keepdim=True) - 1 - positions, positions)
    return states.gather(1, order[..., None].expand_as(states))


class BiLSTM(nn.Module):
    """Equivalent to torch's bidirectional LSTM on packed sequences, but several times faster on a CPU."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.ahead, self.back = (nn.LSTM(inputs, width, batch_first=True) for _ in range(2))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        """Map (batch, length, inputs) to (batch, length, 2 * width)."""
        return torch.cat([self.ahead(states)[0], reverse(self.back(reverse(states, mask))[0], mask)], -1)
