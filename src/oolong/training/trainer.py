"""The training loop. By default: AdamW, warm-up and decay, and gradient clipping, as in transformers' Trainer."""

import functools
import math
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from oolong.common.errors import Diverged
from oolong.common.hashing import derive_seed
from oolong.common.progress import log, progress_bar
from oolong.training.batching import batch_rows
from oolong.training.checkpoint import load_checkpoint, save_checkpoint
from oolong.training.config import TrainConfig
from oolong.training.distributed import ProcessGroup
from oolong.training.interruption import Interrupted, deferring_signals, stop_requested
from oolong.training.objective import Objective, batch_objective
from oolong.training.runner import MicroBatchRunner, count_targets
from oolong.training.tracking import log_values

MAX_GRADIENT_NORM = 1.0
READ_LOSS_EVERY = 20  # steps; reading it makes the host wait for the GPU
_ADAMW = functools.partial(torch.optim.AdamW, weight_decay=0.0, fused=True)  # `update` applies the decay


@dataclass(eq=False, repr=False)
class Trainer:
    """A training run that can stop after any step, and resume to exactly the same result."""

    runner: MicroBatchRunner
    objective: Objective
    config: TrainConfig
    checkpoint: Path | None = None  # if this file exists, the run resumes from it
    checkpoint_seconds: float = math.inf  # the time between checkpoints
    process_group: ProcessGroup | None = None
    frozen_rows: Sequence[tuple[torch.Tensor, list[int]]] = ()  # embedding tables, and their rows that must not change
    make_optimizer: Callable[[list[torch.nn.Parameter]], torch.optim.Optimizer] = _ADAMW
    clips_gradients: bool = True

    def __post_init__(self) -> None:
        assert not (self.process_group and batch_objective(self.objective)), "each process would see part of the batch"
        self.parameters = [parameter for parameter in self.runner.model.parameters() if parameter.requires_grad]
        self.optimizer = self.make_optimizer(self.parameters)
        # As in transformers' Trainer, biases and normalisation weights don't decay.
        self.decayed = [parameter for parameter in self.parameters if self.config.weight_decay and parameter.ndim > 1]
        self.losses: list[float] = []
        self.held_out_losses: dict[str, float] = {}  # by step, as a string because they are saved as JSON
        self._pending_losses: list[torch.Tensor] = []  # not yet copied from the device
        self._saved_at = time.monotonic()
        if self.checkpoint and (progress := load_checkpoint(self.checkpoint, self.optimizer)):
            self.losses = progress["losses"]
            self.held_out_losses = progress["checks"]
            self.runner.max_tokens = progress["max_tokens"]
            self.runner.scaler.load_state_dict(progress["scaler"])
        self.resumed_at = self.step
        frozen = [(table, torch.tensor(rows, dtype=torch.int64).to(table.device)) for table, rows in self.frozen_rows]
        self._frozen_values = [(table, rows, table[rows].clone()) for table, rows in frozen]

    @property
    def step(self) -> int:
        """The number of steps taken so far."""
        return len(self.losses) + len(self._pending_losses)

    @property
    def is_main_process(self) -> bool:
        """Whether this process writes files. In a process group, only the first does."""
        return self.process_group is None or self.process_group.rank == 0

    def run(self, until: int | None = None, deadline: float = math.inf) -> None:
        """Train up to step `until` or to the end, unless `time.monotonic()` passes the `deadline` first.

        If a stop is requested, save a checkpoint and raise Interrupted.
        """
        config = self.config
        batches = batch_rows(len(self.objective), config.batch_size, config.seed, self.step)
        signals = deferring_signals() if self.checkpoint else nullcontext()
        with signals, progress_bar("training", config.steps, self.step) as advance:
            while self.step < min(until or config.steps, config.steps) and time.monotonic() < deadline:
                self.update(next(batches))
                if stop_requested.is_set() and self.is_main_process:
                    self.save()  # before any output: Ctrl-C may have closed the pipe that it goes to
                    log(f"Stopped at step {self.step:,} and saved a checkpoint; run the same command to resume.")
                    raise Interrupted
                advance(1)
                if len(self._pending_losses) >= READ_LOSS_EVERY:
                    self._read_losses()
                if time.monotonic() - self._saved_at > self.checkpoint_seconds:
                    self.save()
        self._read_losses()

    def save(self) -> None:
        """Write a checkpoint, if the run has a path for one."""
        self._read_losses()
        if self.checkpoint and self.is_main_process:
            history: dict[str, object] = {"losses": self.losses, "checks": self.held_out_losses}
            runner_state = {"max_tokens": self.runner.max_tokens, "scaler": self.runner.scaler.state_dict()}
            save_checkpoint(self.checkpoint, self.optimizer, history | runner_state)
        self._saved_at = time.monotonic()

    def update(self, rows: np.ndarray) -> None:
        """Take one optimiser step on the examples at `rows`. Nothing here waits for the device."""
        # Each step derives its own seeds, so a checkpoint needs no random state.
        seed = self.config.seed
        scaler = self.runner.scaler
        process_group = self.process_group
        items = self.objective.items(rows, np.random.default_rng(derive_seed(seed, "mask", self.step)))
        torch.manual_seed(derive_seed(seed, "dropout", self.step) + (process_group.rank if process_group else 0))
        share = process_group.share(items) if process_group else items
        loss = self.runner.gradient(self.objective, share, count_targets(items))
        if process_group:
            loss = process_group.all_reduce(self.parameters, loss)
        if items:
            self.optimizer.param_groups[0]["lr"] = self.config.rate(self.step)
            if self.clips_gradients:
                scaler.unscale_(self.optimizer)
                torch.nn.utils.clip_grad_norm_(self.parameters, MAX_GRADIENT_NORM)
            with torch.no_grad():  # this is AdamW's decay; one group of parameters keeps checkpoints simple
                for parameter in (each for each in self.decayed if each.grad is not None):
                    parameter.mul_(1 - self.config.rate(self.step) * self.config.weight_decay)
            scaler.step(self.optimizer)
            scaler.update()
        for table, frozen, values in self._frozen_values:
            table[frozen] = values
        self._pending_losses.append(loss)

    def _read_losses(self) -> None:
        """Copy the pending losses to the host, and raise Diverged if one is not finite."""
        losses = torch.stack(self._pending_losses).tolist() if self._pending_losses else []
        self._pending_losses = []
        for loss in losses:
            if not math.isfinite(loss):
                remedy = "set `precision: fp32`" if self.runner.scaler.is_enabled() else "lower the learning rate"
                raise Diverged(f"the loss became {loss} at step {self.step + 1}; {remedy}")
            self.losses.append(loss)
            log_values({"loss": loss, "learning_rate": self.config.rate(self.step - 1)}, self.step)
