"""Tagging: each word's tag is read at its first piece."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor
from torch.nn import functional

from oolong.models.forward import ForwardPass
from oolong.models.tensors import to_device
from oolong.models.windows import Windows
from oolong.training.objective import Instance, Rows
from oolong.training.runner import MicroBatchRunner


@dataclass(frozen=True)
class TokenClassification:
    windows: Windows
    anchors: Sequence[Sequence[int]]  # where each word starts in the shifted text, or -1
    tags: Sequence[np.ndarray] | None = None

    def __len__(self) -> int:
        return self.windows.examples

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        assert self.tags is not None
        return [item._replace(targets=self.tags[row][item.targets]) for row in rows for item in self._placed(row)]

    def loss(self, forward: ForwardPass, items: Sequence[Instance]) -> Tensor:
        logits = forward.position_logits([item.inputs for item in items], [item.positions for item in items])
        targets = to_device(np.concatenate([item.targets for item in items]), logits.device)
        return functional.cross_entropy(logits.float(), targets, reduction="sum")

    def predict(self, runner: MicroBatchRunner) -> list[np.ndarray]:
        """Each word's tag, in the unshifted order; -1 for a word that is gone."""
        placed = [(row, item) for row in range(len(self)) for item in self._placed(row)]
        tags = [np.full(len(anchors), -1) for anchors in self.anchors]
        for (row, item), logits in zip(placed, runner.position_logits([item for _, item in placed]), strict=True):
            tags[row][item.targets] = logits.argmax(1)
        return tags

    def _placed(self, row: int) -> list[Instance]:
        """Items whose targets are the words' numbers. A word is read in the window that has most text around it."""
        anchors, windows = np.asarray(self.anchors[row]), self.windows.of_example(row)
        places, margins = [], []
        for window in windows:
            positions, spans = self.windows.body(window)
            # A word that the tokenizer erases is read at its neighbour.
            first = np.searchsorted(spans[:, 1], anchors, side="right")
            places.append(positions[first.clip(max=len(positions) - 1)] if len(positions) else 0 * first)
            # Tokens on each side of the word. The sentence's own ends count as far, and past the window is below 0.
            before = first + (window == windows[0]) * len(positions)
            after = len(positions) - first + (window == windows[-1]) * (len(positions) + 1) - 0.5
            margins.append(np.minimum(before, after))
        chosen = np.where(anchors >= 0, np.argmax(margins, 0), -1)
        words = [np.flatnonzero(chosen == i) for i in range(len(windows))]
        found = zip(windows, words, places, strict=True)
        return [Instance(self.windows[window], own, place[own]) for window, own, place in found if len(own)]
