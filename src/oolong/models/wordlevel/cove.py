"""CoVe (McCann et al., 2017): the encoder of an attentional translation model over fixed word vectors."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from oolong.models.wordlevel.layers import BiLSTM, RecurrentModel, reverse


class Cove(nn.Module):
    vectors: Tensor

    def __init__(self, vectors: Tensor, width: int, layers: int) -> None:
        """`vectors` has a row for each id: zeros for a word that has no vector."""
        super().__init__()
        self.register_buffer("vectors", vectors, persistent=False)
        self.layers = nn.ModuleList(BiLSTM(2 * width if i else vectors.shape[1], width) for i in range(layers))
        self.dropout = nn.Dropout(0.2)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """(batch, length, vectors' width + 2 * width): each word's vector, joined to the encoder's state there."""
        words = states = self.vectors[ids]
        for layer in self.layers:
            states = layer(self.dropout(states), mask)
        return torch.cat([words, states], -1)


class Translator(RecurrentModel):
    def __init__(self, vectors: Tensor, width: int, layers: int, vocabulary: int) -> None:
        super().__init__()
        self.cove, self.width = Cove(vectors, width, layers), width
        self.table, self.decoder = nn.Embedding(vocabulary, width), nn.LSTM(width, width, batch_first=True)
        self.query, self.merge = nn.Linear(width, 2 * width), nn.Linear(3 * width, width)
        self.output, self.dropout = nn.Linear(width, vocabulary), nn.Dropout(0.2)

    def forward(self, source: Tensor, source_mask: Tensor, target: Tensor, target_mask: Tensor) -> Tensor:
        """The summed loss of each target token but the first."""
        with self.full_precision():
            memory = self.cove(source, source_mask)[..., -2 * self.width :]
            first = reverse(memory, source_mask)[None, :, 0, : self.width].contiguous()
            states = self.decoder(self.dropout(self.table(target[:, :-1])), (first, torch.zeros_like(first)))[0]
            attended = functional.scaled_dot_product_attention(
                self.query(states), memory, memory, source_mask[:, None].bool()
            )
            real = target_mask[:, 1:].bool()
            merged = self.merge(torch.cat([states, attended], -1)[real]).tanh()
            return functional.cross_entropy(self.output(self.dropout(merged)), target[:, 1:][real], reduction="sum")
