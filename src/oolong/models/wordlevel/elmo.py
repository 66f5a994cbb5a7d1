"""ELMo (Peters et al., 2018): a forward and a backward LSTM language model over words built from characters."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from oolong.models.wordlevel.layers import RecurrentModel, reverse

MAX_BYTES = 20  # a longer word keeps its first and last bytes
PADDING, WORD_START, WORD_END = 256, 257, 258  # the ids after those of the bytes
CHARACTER_WIDTH = 16
FILTERS = {1: 32, 2: 32, 3: 64, 4: 96, 5: 96}  # the number of convolution filters of each kernel size


def spell(words: list[str]) -> Tensor:
    """Return each word's UTF-8 bytes between a start and an end marker, padded: (words, MAX_BYTES + 2)."""
    table = np.full((len(words), MAX_BYTES + 2), PADDING)
    for row, word in zip(table, words, strict=True):
        raw = word.encode()
        kept = raw if len(raw) <= MAX_BYTES else raw[: MAX_BYTES // 2] + raw[-MAX_BYTES // 2 :]
        row[: len(kept) + 2] = [WORD_START, *kept, WORD_END]
    return torch.from_numpy(table)


class Elmo(nn.Module):
    """The encoder: a character CNN, then separate forward (`ahead`) and backward (`back`) stacks of LSTMs."""

    spellings: Tensor

    def __init__(self, words: list[str], width: int, layers: int) -> None:
        super().__init__()
        self.register_buffer("spellings", spell(words), persistent=False)
        self.table = nn.Parameter(torch.randn(WORD_END + 1, CHARACTER_WIDTH))
        self.filters = nn.ModuleList(nn.Conv1d(CHARACTER_WIDTH, count, size) for size, count in FILTERS.items())
        features = sum(FILTERS.values())
        self.highway = nn.Linear(features, 2 * features)
        self.project = nn.Linear(features, width)
        self.ahead = nn.ModuleList(nn.LSTM(width, width, batch_first=True) for _ in range(layers))
        self.back = nn.ModuleList(nn.LSTM(width, width, batch_first=True) for _ in range(layers))
        self.dropout = nn.Dropout(0.1)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Return the states of every layer: (layers + 1, batch, length, 2 * width).

        Layer 0 is the word embeddings. In the last dimension, the forward direction comes before the backward one.
        """
        distinct, inverse = ids.unique(return_inverse=True)
        words = functional.embedding(inverse, self._embed_words(self.spellings[distinct]))
        ahead, back = self._run(self.ahead, words), self._run(self.back, reverse(words, mask))
        return torch.stack([torch.cat([a, reverse(b, mask)], -1) for a, b in zip(ahead, back, strict=True)])

    def _embed_words(self, spellings: Tensor) -> Tensor:
        """Map spellings (words, MAX_BYTES + 2) to embeddings (words, width), with convolutions and a highway layer."""
        characters = functional.embedding(spellings, self.table).transpose(1, 2)
        features = torch.cat([conv(characters).max(-1).values for conv in self.filters], -1).relu()
        transformed, gate = self.highway(features).chunk(2, -1)
        words: Tensor = self.project(torch.lerp(features, transformed.relu(), gate.sigmoid()))
        return functional.layer_norm(words, words.shape[-1:])

    def _run(self, lstms: nn.ModuleList, words: Tensor) -> list[Tensor]:
        """Return the input and each LSTM's output. All layers but the first have a residual connection."""
        layers = [words]
        for depth, lstm in enumerate(lstms):
            states = lstm(self.dropout(layers[-1]))[0]
            layers.append(states + layers[-1] if depth else states)
        return layers


class ElmoLM(RecurrentModel):
    """The language model that pretrains `Elmo`. It predicts the `vocabulary` most frequent ids, and the rest as one."""

    def __init__(self, words: list[str], width: int, layers: int, vocabulary: int) -> None:
        super().__init__()
        self.elmo = Elmo(words, width, layers)
        self.rare = min(vocabulary, len(words))
        cutoffs = [cutoff for cutoff in (1000, 5000) if cutoff < self.rare] or [self.rare]
        self.softmax = nn.AdaptiveLogSoftmaxWithLoss(width, self.rare + 1, cutoffs, div_value=2.0, head_bias=True)

    def contexts(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Return the forward state before each word, and the backward state after it: (2, words, width)."""
        ahead, back = self.elmo(ids, mask)[-1].chunk(2, -1)
        inner = mask[:, 2:].bool()  # between the start and the end token
        return torch.stack([ahead[:, :-2][inner], back[:, 2:][inner]])

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Return the loss, summed over the words and averaged over the two directions."""
        targets = input_ids[:, 1:-1][attention_mask[:, 2:].bool()].clamp(max=self.rare)
        with self.full_precision():
            contexts = self.elmo.dropout(self.contexts(input_ids, attention_mask))
            return torch.as_tensor(-self.softmax(contexts.flatten(0, 1), targets.repeat(2)).output.sum() / 2)
