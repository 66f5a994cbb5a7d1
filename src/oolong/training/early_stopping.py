"""Early stopping and learning-rate pruning. Both are optional, and decide by the loss on held-out training rows."""

import itertools
import math
from collections.abc import Iterable

from oolong.common.errors import Diverged, InputError
from oolong.training.objective import Objective
from oolong.training.trainer import Trainer

EVALUATIONS = 10  # early stopping divides a run into this many intervals


def held_out_loss(trainer: Trainer, held_out: Objective, step: int) -> float:
    """Train up to `step` and return the held-out loss. It is saved in checkpoints, so a resumed run reuses it."""
    if str(step) not in trainer.held_out_losses:
        trainer.run(until=step)
        if (loss := trainer.runner.mean_loss(held_out)) is None:
            raise InputError("the held-out rows have nothing to predict; raise `held_out`")
        trainer.held_out_losses[str(step)] = loss
    return trainer.held_out_losses[str(step)]


def prune_learning_rates(runs: Iterable[tuple[Trainer, Objective]], step: int) -> list[float | None]:
    """Train each run for `step` steps, and return its held-out loss, or None if it diverged.

    Each run that did not diverge saves a checkpoint, so that the caller can continue the best one.
    """

    def loss_or_none(trainer: Trainer, held_out: Objective) -> float | None:
        try:
            loss = held_out_loss(trainer, held_out, step)
        except Diverged:
            return None
        trainer.save()
        return loss

    losses = list(itertools.starmap(loss_or_none, runs))  # holds only one model in memory at a time
    if all(loss is None for loss in losses):
        raise Diverged("the loss became infinite or NaN at every learning rate; lower them")
    return losses


def train_with_early_stopping(trainer: Trainer, held_out: Objective, patience: int, after: int = 0) -> None:
    """Train until `patience` evaluations in a row fail to improve on the best. None runs before step `after`."""
    steps = trainer.config.steps
    best = math.inf
    misses = 0
    for step in sorted({math.ceil(steps * i / EVALUATIONS) for i in range(1, EVALUATIONS)}):
        if after <= step < steps:
            loss = held_out_loss(trainer, held_out, step)
            misses = 0 if loss < best else misses + 1
            best = min(best, loss)
            if misses >= patience:
                return
    trainer.run()
