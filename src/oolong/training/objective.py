"""What a network is trained to do. An objective makes items and sums their loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

from oolong.common.errors import Diverged
from oolong.models.forward import ForwardPass
from oolong.models.tokens import Encoded

Rows = Sequence[int] | np.ndarray


class Instance(NamedTuple):
    inputs: Encoded
    targets: np.ndarray  # a batch's loss is the mean over all its targets
    positions: np.ndarray = np.zeros(0, np.int64)


class Objective(Protocol):
    def __len__(self) -> int: ...
    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]: ...
    def loss(self, forward: ForwardPass, items: Sequence[Instance]) -> Tensor: ...


def all_instances(objective: Objective) -> list[Instance]:
    """With the same masks on every call."""
    return objective.items(range(len(objective)), np.random.default_rng(0))


def check_finite(logits: np.ndarray) -> np.ndarray:
    if not np.isfinite(logits).all():
        raise Diverged(
            "the model's outputs are not finite; lower the learning rate, or under fp16 set `precision: fp32`"
        )
    return logits


@dataclass(frozen=True)
class Subset:
    whole: Objective
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        return self.whole.items(self.rows[rows], rng)

    def loss(self, forward: ForwardPass, items: Sequence[Instance]) -> Tensor:
        return self.whole.loss(forward, items)
