"""CoVe (McCann et al., 2017): the encoder of an attentional translation model over fixed word vectors."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from oolong.models.wordlevel.layers import BiLSTM, RecurrentModel, reverse


class Cove(nn.Module):
    """The encoder: stacked biLSTMs over fixed word vectors."""

    vectors: Tensor

    def __init__(self, vectors: Tensor, width: int, layers: int) -> None:
        """Take `vectors` with a row for each id, which is all zeros for a word that has no vector."""
        super().__init__()
        self.register_buffer("vectors", vectors, persistent=False)
        self.layers = nn.ModuleList(BiLSTM(2 * width if i else vectors.shape[1], width) for i in range(layers))
        self.dropout = nn.Dropout(0.2)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Return the words' vectors and states, as one layer: (1, batch, length, vector width + 2 * width)."""
        words = states = self.vectors[ids]
        for layer in self.layers:
            states = layer(self.dropout(states), mask)
        return torch.cat([words, states], -1)[None]


class Translator(RecurrentModel):
    """The translation model that pretrains `Cove`. Its LSTM decoder attends to the encoder's states."""

    def __init__(self, vectors: Tensor, width: int, layers: int, vocabulary: int) -> None:
        super().__init__()
        self.cove = Cove(vectors, width, layers)
        self.width = width
        self.table = nn.Embedding(vocabulary, width)
        self.decoder = nn.LSTM(width, width, batch_first=True)
        self.query = nn.Linear(width, 2 * width)
        self.merge = nn.Linear(3 * width, width)
        self.output = nn.Linear(width, vocabulary)
        self.dropout = nn.Dropout(0.2)

    def forward(self, source: Tensor, source_mask: Tensor, target: Tensor, target_mask: Tensor) -> Tensor:
        """Return the summed loss of all target tokens but the first. The inputs are (batch, length)."""
        with self.full_precision():
            memory = self.cove(source, source_mask)[0, ..., -2 * self.width :]
            # The decoder starts from the encoder's last forward state: (1, batch, width).
            initial = reverse(memory, source_mask)[None, :, 0, : self.width].contiguous()
            states = self.decoder(self.dropout(self.table(target[:, :-1])), (initial, torch.zeros_like(initial)))[0]
            queries = self.query(states)
            visible = source_mask[:, None].bool()
            attended = functional.scaled_dot_product_attention(queries, memory, memory, visible)
            scored = target_mask[:, 1:].bool()
            merged = self.merge(torch.cat([states, attended], -1)[scored]).tanh()
            return functional.cross_entropy(self.output(self.dropout(merged)), target[:, 1:][scored], reduction="sum")
