"""Extractive question answering: where the answer starts and ends, in one of the passage's windows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from oolong.models.forward import ForwardPass
from oolong.models.tensors import to_device
from oolong.models.windows import Windows
from oolong.training.objective import Instance, Rows
from oolong.training.runner import MicroBatchRunner


@dataclass(frozen=True)
class SpanExtraction:
    """A window offers its first token, which stands for no answer, and the passage's tokens."""

    windows: Windows
    spans: Sequence[Sequence[int] | None]  # each answer's characters in the shifted passage
    max_answer_length: int
    unanswerable: bool

    def __len__(self) -> int:
        return self.windows.examples

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        return [self._item(window, self.spans[row]) for row in rows for window in self.windows.of_example(row)]

    def loss(self, forward: ForwardPass, items: Sequence[Instance]) -> Tensor:
        positions = [item.positions for item in items]
        logits = forward.position_logits([item.inputs for item in items], positions).float()
        padded = nn.utils.rnn.pad_sequence(list(logits.split([*map(len, positions)])), True, -torch.inf)
        targets = to_device(np.stack([item.targets for item in items]), logits.device)
        return functional.cross_entropy(padded, targets, reduction="sum")

    def truncation_counts(self) -> dict[str, int]:
        rows = (row for row, span in enumerate(self.spans) if span)
        lost = sum(
            not any(self._item(w, self.spans[row]).targets[0] for w in self.windows.of_example(row)) for row in rows
        )
        return {"training answers that fit in no window": lost}

    def predict(self, runner: MicroBatchRunner) -> list[tuple[int, int]]:
        """Each answer's characters in the shifted passage: the span with the highest sum of its two logits."""
        logits = runner.position_logits([self._item(window, None) for window in range(len(self.windows))])
        answers = []
        for row in range(len(self)):
            windows = self.windows.of_example(row)
            score, span = max((self._best(window, logits[window][1:]) for window in windows), key=lambda each: each[0])
            declined = self.unanswerable and min(logits[window][0].sum() for window in windows) > score
            answers.append((0, 0) if declined else span)
        return answers

    def _item(self, window: int, answer: Sequence[int] | None) -> Instance:
        positions, spans = self.windows.body(window)
        targets = np.zeros(2, np.int64)
        if answer and len(spans) and spans[0, 0] <= answer[0] and answer[1] <= spans[-1, 1]:
            inside = np.flatnonzero((spans[:, 1] > answer[0]) & (spans[:, 0] < answer[1]))
            targets = inside[[0, -1]] + 1 if len(inside) else targets
        return Instance(self.windows[window], targets, np.concatenate([[0], positions]))

    def _best(self, window: int, logits: np.ndarray) -> tuple[float, tuple[int, int]]:
        if not len(logits):
            return -np.inf, (0, 0)
        lengths = np.arange(len(logits)) - np.arange(len(logits))[:, None] + 1
        scores = np.where((lengths >= 1) & (lengths <= self.max_answer_length), logits[:, :1] + logits[:, 1], -np.inf)
        first, last = divmod(int(scores.argmax()), len(logits))
        _, spans = self.windows.body(window)
        return float(scores.max()), (int(spans[first, 0]), int(spans[last, 1]))
