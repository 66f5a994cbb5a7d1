"""Tagging: predict each word's tag at its first subword."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from oolong.models.execution.forward import ForwardPass
from oolong.models.tokenization.windows import Windows
from oolong.training.objective import Instance, Rows, summed_cross_entropy
from oolong.training.runner import MicroBatchRunner


@dataclass(frozen=True)
class TokenClassification:
    """Tags the words of sentences. A long sentence spans several overlapping windows."""

    windows: Windows
    anchors: Sequence[Sequence[int]]  # each word's character offset in the shifted text, or -1 if it was dropped
    tags: Sequence[np.ndarray] | None = None  # each word's tag id; only needed for training

    def __len__(self) -> int:
        return self.windows.examples

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        assert self.tags is not None
        return [item._replace(targets=self.tags[row][item.targets]) for row in rows for item in self._instances(row)]

    def loss(self, forward: ForwardPass, items: Sequence[Instance]) -> Tensor:
        logits = forward.position_logits([item.inputs for item in items], [item.positions for item in items])
        return summed_cross_entropy(logits, np.concatenate([item.targets for item in items]))

    def predict(self, runner: MicroBatchRunner) -> list[np.ndarray]:
        """Return the tag ids of each sentence, in the unshifted word order. A word that a shift dropped gets -1."""
        indexed = [(row, item) for row in range(len(self)) for item in self._instances(row)]
        tags = [np.full(len(anchors), -1) for anchors in self.anchors]
        for (row, item), logits in zip(indexed, runner.position_logits([item for _, item in indexed]), strict=True):
            tags[row][item.targets] = logits.argmax(1)
        return tags

    def tokens_of(self, row: int) -> list[tuple[int, int] | None]:
        """Return the instance and the position at which each word of a sentence is tagged, or None if it is dropped."""
        tokens: list[tuple[int, int] | None] = [None] * len(self.anchors[row])
        for i, item in enumerate(self._instances(row)):
            for word, position in zip(item.targets.tolist(), np.asarray(item.positions).tolist(), strict=True):
                tokens[word] = (i, position)
        return tokens

    def _instances(self, row: int) -> list[Instance]:
        """Return a sentence's instances, with word indices as targets.

        Each word goes to the window that has the most context around it.
        """
        anchors = np.asarray(self.anchors[row])
        windows = self.windows.of_example(row)
        places = []
        margins = []
        for window in windows:
            positions, spans = self.windows.text_positions(window)
            # A word that the tokenizer drops entirely uses a neighbouring token.
            first = _unshared(np.searchsorted(spans[:, 1], anchors, side="right"), anchors, spans)
            places.append(positions[first.clip(max=len(positions) - 1)] if len(positions) else 0 * first)
            # Count the tokens on each side of the word. The true start and end of the sentence count as far away,
            # and a word beyond the window's end gets a negative count.
            before = first + (len(positions) if window == windows[0] else 0)
            after = len(positions) - first + (len(positions) + 1 if window == windows[-1] else 0) - 0.5
            margins.append(np.minimum(before, after))
        chosen = np.where(anchors >= 0, np.argmax(margins, 0), -1)  # each word's window
        words_of = [np.flatnonzero(chosen == i) for i in range(len(windows))]
        by_window = zip(windows, words_of, places, strict=True)
        return [Instance(self.windows[window], words, place[words]) for window, words, place in by_window if len(words)]


def _unshared(first: np.ndarray, anchors: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Move a word that begins inside another word's first token to its own next token, if it has one.

    That happens where a shift has joined words: in `bet ##o`, "be" is tagged at `bet`, and "to" at `##o`.
    """
    taken = set(first.tolist())
    if len(taken) == len(first):
        return first
    moved = first.copy()
    for earlier, word in itertools.pairwise(np.argsort(anchors, kind="stable").tolist()):
        token = first[word]
        if token + 1 < len(spans) and token + 1 not in taken:
            is_shared = first[earlier] == token and spans[token, 0] <= anchors[earlier] < anchors[word]
            is_last_to_begin = not np.any((first == token) & (anchors > anchors[word]))
            if is_shared and is_last_to_begin and spans[token + 1, 0] == spans[token, 1]:
                moved[word] = token + 1
    return moved
