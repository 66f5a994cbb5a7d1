"""Optional savings that change the protocol. Both judge by the loss on held-out training rows."""

import itertools
import math
from collections.abc import Iterable

from oolong.common.errors import Diverged, InputError
from oolong.training.objective import Objective
from oolong.training.trainer import Trainer

CHECKS = 10  # in a whole run, when stopping early


def held_out_loss(training: Trainer, held_out: Objective, step: int) -> float:
    """Train up to `step` and measure. A checkpoint remembers the answer."""
    if str(step) not in training.checks:
        training.run(until=step)
        loss = training.runner.mean_loss(held_out)
        if loss is None:
            raise InputError("the held-out rows have nothing to predict; raise `held_out`")
        training.checks[str(step)] = loss
    return training.checks[str(step)]


def prune_learning_rates(runs: Iterable[tuple[Trainer, Objective]], step: int) -> list[float | None]:
    """Each run's held-out loss after `step` steps, or None if it diverged. Each leaves a checkpoint to go on from."""

    def attempt(training: Trainer, held_out: Objective) -> float | None:
        try:
            loss = held_out_loss(training, held_out, step)
        except Diverged:
            return None
        training.save()
        return loss

    losses = list(itertools.starmap(attempt, runs))  # one at a time, for memory's sake
    if all(loss is None for loss in losses):
        raise Diverged("the loss became infinite or NaN at every learning rate; lower them")
    return losses


def train_with_early_stopping(training: Trainer, held_out: Objective, patience: int, after: int = 0) -> None:
    """Stop once `patience` checks in a row have failed to beat the best."""
    steps = training.config.steps
    best, misses = math.inf, 0
    for step in sorted({math.ceil(steps * i / CHECKS) for i in range(1, CHECKS)}):
        if after <= step < steps:
            loss = held_out_loss(training, held_out, step)
            best, misses = (loss, 0) if loss < best else (best, misses + 1)
            if misses >= patience:
                return
    training.run()
