"""`Objective`, the interface between a task and the training loop, and helpers for its implementations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from torch import Tensor
from torch.nn import functional

from oolong.common.errors import Diverged
from oolong.models.execution.device import to_device
from oolong.models.execution.forward import ForwardPass
from oolong.models.tokenization.tokens import Encoded

Rows = Sequence[int] | np.ndarray


class Instance(NamedTuple):
    """One input sequence and its targets. Lists of instances are called `items`."""

    inputs: Encoded
    targets: np.ndarray  # a batch's loss is the mean over all its targets
    positions: np.ndarray = np.zeros(0, np.int64)  # the tokens whose logits are read, for a token-level head


class Objective(Protocol):
    """A data set and the loss to train on it.

    Its length is the number of examples. `items` turns the examples at `rows` into instances, any number for each, and
    uses `rng` for masking. `loss` returns the sum over the instances' targets; the runner divides it by their number.
    """

    def __len__(self) -> int: ...
    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]: ...
    def loss(self, forward: ForwardPass, items: Sequence[Instance]) -> Tensor: ...


@runtime_checkable
class BatchObjective(Objective, Protocol):
    """An objective whose loss compares the items of a batch, so that it is not a sum over micro-batches.

    `outputs` returns a row for each item, and `batch_loss` the summed loss of a whole batch, given its outputs.
    """

    def outputs(self, forward: ForwardPass, items: Sequence[Instance]) -> Tensor: ...
    def batch_loss(self, outputs: Tensor, items: Sequence[Instance]) -> Tensor: ...


def batch_objective(objective: Objective) -> BatchObjective | None:
    """Return the `BatchObjective` that this is, or is a subset of, if any."""
    whole = objective.whole if isinstance(objective, Subset) else objective
    return whole if isinstance(whole, BatchObjective) else None


def all_instances(objective: Objective) -> list[Instance]:
    """Return the instances of every example, with the same random masks on every call."""
    return objective.items(range(len(objective)), np.random.default_rng(0))


def summed_cross_entropy(logits: Tensor, targets: np.ndarray) -> Tensor:
    """Sum the cross-entropy in float32. `logits` is (n, classes, ...) and `targets` is (n, ...)."""
    return functional.cross_entropy(logits.float(), to_device(targets, logits.device), reduction="sum")


def check_finite(logits: np.ndarray) -> np.ndarray:
    """Return the logits, or raise Diverged if any is infinite or NaN."""
    if not np.isfinite(logits).all():
        remedy = "lower the learning rate, or under fp16 set `precision: fp32`"
        raise Diverged(f"the model's outputs are not finite; {remedy}")
    return logits


@dataclass(frozen=True)
class Subset:
    """An objective restricted to some of its examples."""

    whole: Objective
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def items(self, rows: Rows, rng: np.random.Generator) -> list[Instance]:
        return self.whole.items(self.rows[rows], rng)

    def loss(self, forward: ForwardPass, items: Sequence[Instance]) -> Tensor:
        return self.whole.loss(forward, items)
