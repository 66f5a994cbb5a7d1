"""Classification and regression: one label or one number for each text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor
from torch.nn import functional

from oolong.models.execution.device import to_device
from oolong.models.execution.forward import ForwardPass
from oolong.models.tokenization.tokens import Tokens
from oolong.training.objective import Instance, Rows, all_instances, check_finite, summed_cross_entropy
from oolong.training.runner import MicroBatchRunner


@dataclass(frozen=True)
class SequenceClassification:
    """Uses cross-entropy if the targets are integers, and squared error if they are floats."""

    tokens: Tokens
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.tokens)

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        return [Instance(self.tokens[row], self.targets[row : row + 1]) for row in rows]

    def predict(self, runner: MicroBatchRunner) -> np.ndarray:
        """Return the logits, as an (examples, outputs) array."""

        def logits(batch: list[Instance]) -> list[np.ndarray]:
            return list(runner.forward.sequence_logits([item.inputs for item in batch]).float().cpu().numpy())

        return check_finite(np.stack(runner.map(all_instances(self), logits)))

    def loss(self, forward: ForwardPass, items: Sequence[Instance]) -> Tensor:
        logits = forward.sequence_logits([item.inputs for item in items]).float()
        targets = np.concatenate([item.targets for item in items])
        if targets.dtype.kind != "f":
            return summed_cross_entropy(logits, targets)
        return functional.mse_loss(logits[:, 0], to_device(targets.astype(np.float32), logits.device), reduction="sum")
