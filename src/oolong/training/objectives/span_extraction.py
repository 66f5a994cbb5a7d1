"""Extractive question answering: predict where the answer starts and ends, in one of the passage's windows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from oolong.models.execution.forward import ForwardPass
from oolong.models.tokenization.windows import Windows
from oolong.training.objective import Instance, Rows, summed_cross_entropy
from oolong.training.runner import MicroBatchRunner


@dataclass(frozen=True)
class SpanExtraction:
    """In each window, the candidates are the passage's tokens, and the first token, which means "no answer"."""

    windows: Windows
    spans: Sequence[Sequence[int] | None]  # each answer's character offsets in the shifted passage
    max_answer_length: int
    unanswerable: bool

    def __len__(self) -> int:
        return self.windows.examples

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        return [self._instance(window, self.spans[row]) for row in rows for window in self.windows.of_example(row)]

    def loss(self, forward: ForwardPass, items: Sequence[Instance]) -> Tensor:
        positions = [item.positions for item in items]
        logits = forward.position_logits([item.inputs for item in items], positions).float()
        # (items, positions, 2): the start and end logits, padded with -inf.
        padded = nn.utils.rnn.pad_sequence(list(logits.split([*map(len, positions)])), True, -torch.inf)
        return summed_cross_entropy(padded, np.stack([item.targets for item in items]))

    def truncation_counts(self) -> dict[str, int]:
        """Count the answers that no single window contains."""
        answers = [(self.windows.of_example(row), span) for row, span in enumerate(self.spans) if span]
        lost = sum(not any(self._instance(window, span).targets[0] for window in windows) for windows, span in answers)
        return {"training answers that fit in no window": lost}

    def predict(self, runner: MicroBatchRunner) -> list[tuple[int, int]]:
        """Return each answer's character offsets in the shifted passage, or (0, 0) for no answer.

        The answer is the span, in any window, with the highest sum of its start and end logits.
        """
        logits = runner.position_logits([self._instance(window, None) for window in range(len(self.windows))])
        answers = []
        for row in range(len(self)):
            windows = self.windows.of_example(row)
            score, span = max((self._best_span(w, logits[w][1:]) for w in windows), key=lambda scored: scored[0])
            no_answer = self.unanswerable and min(logits[window][0].sum() for window in windows) > score
            answers.append((0, 0) if no_answer else span)
        return answers

    def _instance(self, window: int, answer: Sequence[int] | None) -> Instance:
        """Build a window's instance. The targets index its candidates, and are both 0 if it lacks the answer."""
        positions, spans = self.windows.text_positions(window)
        targets = np.zeros(2, np.int64)
        if answer and len(spans) and spans[0, 0] <= answer[0] and answer[1] <= spans[-1, 1]:
            inside = np.flatnonzero((spans[:, 1] > answer[0]) & (spans[:, 0] < answer[1]))
            targets = inside[[0, -1]] + 1 if len(inside) else targets
        return Instance(self.windows[window], targets, np.concatenate([[0], positions]))

    def _best_span(self, window: int, logits: np.ndarray) -> tuple[float, tuple[int, int]]:
        """Return the score and the character offsets of a window's best span. `logits` is (passage tokens, 2)."""
        if not len(logits):
            return -np.inf, (0, 0)
        # Both matrices are (start token, end token).
        lengths = np.arange(len(logits)) - np.arange(len(logits))[:, None] + 1
        scores = np.where((lengths >= 1) & (lengths <= self.max_answer_length), logits[:, :1] + logits[:, 1], -np.inf)
        first, last = divmod(int(scores.argmax()), len(logits))
        _, spans = self.windows.text_positions(window)
        return float(scores.max()), (int(spans[first, 0]), int(spans[last, 1]))
