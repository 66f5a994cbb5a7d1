"""One label or one number for each text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor
from torch.nn import functional

from oolong.models.forward import Forward
from oolong.models.tensors import to_device
from oolong.models.tokens import Tokens
from oolong.training.objective import Item, Rows, all_items, finite
from oolong.training.runner import Runner


@dataclass(frozen=True)
class Labelling:
    """Classification for whole-number targets, regression for others."""

    tokens: Tokens
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.tokens)

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Item]:
        return [Item(self.tokens[row], self.targets[row : row + 1]) for row in rows]

    def predict(self, runner: Runner) -> np.ndarray:
        """The logits of each example."""

        def logits(part: list[Item]) -> list[np.ndarray]:
            return list(runner.forward.sequence_logits([item.inputs for item in part]).float().cpu().numpy())

        return finite(np.stack(runner.each(all_items(self), logits)))

    def loss(self, forward: Forward, items: Sequence[Item]) -> Tensor:
        logits = forward.sequence_logits([item.inputs for item in items]).float()
        targets = np.concatenate([item.targets for item in items])
        if targets.dtype.kind == "f":
            return functional.mse_loss(
                logits[:, 0], to_device(targets.astype(np.float32), logits.device), reduction="sum"
            )
        return functional.cross_entropy(logits, to_device(targets, logits.device), reduction="sum")
