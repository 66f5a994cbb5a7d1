"""ELMo (Peters et al., 2018): a forward and a backward LSTM language model over words built from characters."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from oolong.models.wordlevel.layers import RecurrentModel, reverse

BYTES = 20  # of a longer word, its two ends are read
BLANK, OPEN, CLOSE = 256, 257, 258
CHARACTER_WIDTH = 16
FILTERS = {1: 32, 2: 32, 3: 64, 4: 96, 5: 96}  # how many of each length


def spell(words: list[str]) -> Tensor:
    """(words, BYTES + 2)"""
    table = np.full((len(words), BYTES + 2), BLANK)
    for row, word in zip(table, words, strict=True):
        raw = word.encode()
        kept = raw if len(raw) <= BYTES else raw[: BYTES // 2] + raw[-BYTES // 2 :]
        row[: len(kept) + 2] = [OPEN, *kept, CLOSE]
    return torch.from_numpy(table)


class Elmo(nn.Module):
    spellings: Tensor

    def __init__(self, words: list[str], width: int, layers: int) -> None:
        super().__init__()
        self.register_buffer("spellings", spell(words), persistent=False)
        self.table = nn.Parameter(torch.randn(CLOSE + 1, CHARACTER_WIDTH))
        self.filters = nn.ModuleList(nn.Conv1d(CHARACTER_WIDTH, count, size) for size, count in FILTERS.items())
        features = sum(FILTERS.values())
        self.highway, self.project = nn.Linear(features, 2 * features), nn.Linear(features, width)
        self.ahead, self.back = (
            nn.ModuleList(nn.LSTM(width, width, batch_first=True) for _ in range(layers)) for _ in range(2)
        )
        self.dropout = nn.Dropout(0.1)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """(layers + 1, batch, length, 2 * width): the words alone, then each layer; forward half, backward half."""
        distinct, places = ids.unique(return_inverse=True)
        words = functional.embedding(places, self._read(self.spellings[distinct]))
        ahead, back = self._run(self.ahead, words), self._run(self.back, reverse(words, mask))
        return torch.stack([torch.cat([a, reverse(b, mask)], -1) for a, b in zip(ahead, back, strict=True)])

    def _read(self, spellings: Tensor) -> Tensor:
        characters = functional.embedding(spellings, self.table).transpose(1, 2)
        features = torch.cat([each(characters).max(-1).values for each in self.filters], -1).relu()
        changed, gate = self.highway(features).chunk(2, -1)
        words: Tensor = self.project(torch.lerp(features, changed.relu(), gate.sigmoid()))
        return functional.layer_norm(words, words.shape[-1:])

    def _run(self, lstms: nn.ModuleList, words: Tensor) -> list[Tensor]:
        layers = [words]
        for depth, lstm in enumerate(lstms):
            states = lstm(self.dropout(layers[-1]))[0]
            layers.append(states + layers[-1] if depth else states)
        return layers


class ElmoLM(RecurrentModel):
    """Predicts the `vocabulary` most frequent ids, and all others as one."""

    def __init__(self, words: list[str], width: int, layers: int, vocabulary: int) -> None:
        super().__init__()
        self.elmo, self.rare = Elmo(words, width, layers), min(vocabulary, len(words))
        cutoffs = [cutoff for cutoff in (1000, 5000) if cutoff < self.rare] or [self.rare]
        self.softmax = nn.AdaptiveLogSoftmaxWithLoss(width, self.rare + 1, cutoffs, div_value=2.0, head_bias=True)

    def contexts(self, ids: Tensor, mask: Tensor) -> Tensor:
        """(2, words, width): the forward state before each word, and the backward state after it."""
        ahead, back = self.elmo(ids, mask)[-1].chunk(2, -1)
        inner = mask[:, 2:].bool()  # between the start and the end token
        return torch.stack([ahead[:, :-2][inner], back[:, 2:][inner]])

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """The summed loss of the words, each the mean of its two directions."""
        targets = input_ids[:, 1:-1][attention_mask[:, 2:].bool()].clamp(max=self.rare)
        with self.full_precision():
            contexts = self.elmo.dropout(self.contexts(input_ids, attention_mask))
            return torch.as_tensor(-self.softmax(contexts.flatten(0, 1), targets.repeat(2)).output.sum() / 2)
