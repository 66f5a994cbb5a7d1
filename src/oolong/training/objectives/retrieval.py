"""Retrieval: embedding queries and documents, and training with the batch's other documents as negatives."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oolong.common.iteration import batched
from oolong.common.progress import track
from oolong.models.execution.device import to_device
from oolong.models.execution.forward import ForwardPass
from oolong.models.tokenization.tokens import Tokens
from oolong.training.objective import Instance, Rows, check_finite, summed_cross_entropy
from oolong.training.runner import MicroBatchRunner

EMBEDDING_CHUNK = 4096  # texts that are in memory at a time
_NO_TARGETS = np.zeros(0, np.int64)


@dataclass(frozen=True)
class InBatchNegatives:
    """Each query must pick its document from those of the batch (Henderson et al., 2017). A `BatchObjective`.

    Row i has the query `tokens[2 * i]` and the document `tokens[2 * i + 1]`. A document that any row pairs with a
    query is no negative for it, so neither is a second copy of its own.
    """

    tokens: Tokens
    pooling: Any  # the network's `SentencePooling`
    prompt_lengths: tuple[int, int]  # the tokens that pooling skips at the start of a query, and of a document
    pairs: Sequence[tuple[int, int]] = ()  # for training: the ids of each row's query and document

    def __len__(self) -> int:
        return len(self.tokens) // 2

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        """Return each row's query, whose target is the row's number, and then its document."""
        items = []
        for row in rows:
            items += [self._instance(2 * row)._replace(targets=np.array([row])), self._instance(2 * row + 1)]
        return items

    def outputs(self, forward: ForwardPass, items: Sequence[Instance]) -> Tensor:
        """Return the items' vectors."""
        positions = [item.positions for item in items]
        states = forward.position_states([item.inputs for item in items], positions)
        return self.pooling(states.split([*map(len, positions)]), [int(each[0]) for each in positions])

    def batch_loss(self, outputs: Tensor, items: Sequence[Instance]) -> Tensor:
        pairs = [self.pairs[item.targets[0]] for item in items[::2]]
        is_relevant = np.array([[(query, document) in self._known for _, document in pairs] for query, _ in pairs])
        np.fill_diagonal(is_relevant, False)
        logits = self.pooling.scale * self.pooling.similarities(outputs[::2], outputs[1::2])
        logits = logits.masked_fill(to_device(is_relevant, logits.device), -torch.inf)
        return summed_cross_entropy(logits, np.arange(len(pairs)))

    def loss(self, forward: ForwardPass, items: Sequence[Instance]) -> Tensor:
        return self.batch_loss(self.outputs(forward, items), items)

    def embed(self, runner: MicroBatchRunner, entries: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """Return the vectors of the distinct texts among these entries of `tokens`, and each entry's row in them.

        Texts with the same tokens share a vector, so that rounding can't break their tie.
        """
        first: dict[bytes, int] = {}
        texts = (self.tokens.ids[self.tokens.offsets[i] : self.tokens.offsets[i + 1]].tobytes() for i in entries)
        copies = [first.setdefault(hashlib.sha256(text).digest(), i) for i, text in zip(entries, texts, strict=True)]
        distinct, rows = np.unique(copies, return_inverse=True)

        def compute(batch: list[Instance]) -> list[np.ndarray]:
            return list(self.outputs(runner.forward, batch).cpu().numpy())

        vectors = np.zeros(0, np.float32)
        for number, chunk in enumerate(batched(track(distinct, "embedding", len(distinct)), EMBEDDING_CHUNK)):
            part = check_finite(np.stack(runner.map([*map(self._instance, chunk)], compute)))
            if number == 0:
                vectors = np.empty((len(distinct), part.shape[1]), np.float32)
            vectors[number * EMBEDDING_CHUNK :][: len(part)] = part
        return torch.from_numpy(vectors), rows

    @cached_property
    def _known(self) -> set[tuple[int, int]]:
        return set(self.pairs)

    def _instance(self, entry: int) -> Instance:
        inputs = self.tokens[entry]
        positions = np.arange(min(self.prompt_lengths[entry % 2], len(inputs.ids) - 1), len(inputs.ids))
        return Instance(inputs, _NO_TARGETS, positions[:1] if self.pooling.reads_first_token else positions)
