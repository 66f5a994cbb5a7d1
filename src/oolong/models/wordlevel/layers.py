"""Pieces that the recurrent networks share. All take batches that are padded on the right."""

from types import SimpleNamespace

import torch
from torch import Tensor, nn

from oolong.models.forward import RECURRENT


class RecurrentModel(nn.Module):
    """What the training loop asks of a transformers model."""

    config = SimpleNamespace(model_type=RECURRENT)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def get_input_embeddings(self) -> None:
        return None

    def full_precision(self) -> torch.autocast:
        """LSTMs gain little from half precision, and not every device runs them in it."""
        return torch.autocast(self.device.type, enabled=False)


def reverse(states: Tensor, mask: Tensor) -> Tensor:
    """Each sequence backwards, with its padding still at the end, where an LSTM reads it last."""
    places = torch.arange(mask.shape[1], device=mask.device)
    order = torch.where(mask.bool(), mask.sum(1, keepdim=True) - 1 - places, places)
    return states.gather(1, order[..., None].expand_as(states))


class BiLSTM(nn.Module):
    """As torch's bidirectional LSTM on packed sequences, which is several times slower on a CPU."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.ahead, self.back = (nn.LSTM(inputs, width, batch_first=True) for _ in range(2))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return torch.cat([self.ahead(states)[0], reverse(self.back(reverse(states, mask))[0], mask)], -1)
