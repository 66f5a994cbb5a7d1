"""The small network that learns a task from word vectors, or from a frozen model's states."""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from oolong.models.wordlevel.layers import BiLSTM, RecurrentModel

DROPOUT = 0.3


class TaskNetwork(RecurrentModel):
    """One biLSTM layer over `features`, and a linear head.

    If `pooled`, the states are max-pooled and pass through a hidden layer, and the logits are (batch, outputs).
    Otherwise they are (batch, length, outputs).
    """

    def __init__(self, features: Any, width: int, outputs: int, pooled: bool) -> None:
        super().__init__()
        self.features = features
        self.pooled = pooled
        self.dropout = nn.Dropout(DROPOUT)
        self.lstm = BiLSTM(features.width + 1, width)  # the extra input is the token type id
        hidden = [nn.Linear(2 * width, 2 * width), nn.ReLU()] if pooled else []
        self.head = nn.Sequential(*hidden, nn.Dropout(DROPOUT), nn.Linear(2 * width, outputs))

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> SimpleNamespace:
        with self.full_precision():
            features = self.dropout(self.features(input_ids, attention_mask, token_type_ids))
            states = self.lstm(torch.cat([features, token_type_ids[..., None]], -1), attention_mask)
            if self.pooled:
                states = states.masked_fill(attention_mask[..., None] == 0, -torch.inf).amax(1)
            return SimpleNamespace(logits=self.head(states))

    def trainable_tensors(self) -> dict[str, Tensor]:
        return {name: value.detach().cpu() for name, value in self.named_parameters() if value.requires_grad}
