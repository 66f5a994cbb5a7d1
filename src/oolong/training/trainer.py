"""The training loop: AdamW, linear warm-up and decay, clipping at 1, as transformers' Trainer has them."""

import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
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
from oolong.training.objective import Objective
from oolong.training.runner import MicroBatchRunner, count_targets

MAX_GRADIENT_NORM = 1.0
READ_LOSS_EVERY = 20  # steps; reading it makes the host wait for the GPU


class Trainer:
    """A run that can stop after any step and resume to the same result."""

    def __init__(
        self,
        runner: MicroBatchRunner,
        objective: Objective,
        config: TrainConfig,
        checkpoint: Path | None = None,
        checkpoint_seconds: float = math.inf,
        process_group: ProcessGroup | None = None,
        frozen_rows: Sequence[tuple[torch.Tensor, list[int]]] = (),
    ) -> None:
        self.runner, self.objective, self.config = runner, objective, config
        self.checkpoint, self.checkpoint_seconds = checkpoint, checkpoint_seconds
        self.process_group = process_group
        self.parameters = [parameter for parameter in runner.model.parameters() if parameter.requires_grad]
        self.optimizer = torch.optim.AdamW(self.parameters, weight_decay=0.0, fused=True)
        self.losses: list[float] = []
        self.checks: dict[str, float] = {}  # held-out losses, by step
        self._unread: list[torch.Tensor] = []
        self._saved_at = time.monotonic()
        if checkpoint and (progress := load_checkpoint(checkpoint, self.optimizer)):
            self.losses, self.checks = progress["losses"], progress["checks"]
            runner.max_tokens = progress["max_tokens"]
            runner.scaler.load_state_dict(progress["scaler"])
        self.resumed_at = self.step
        self._frozen_rows = [(table, rows, table[rows].clone()) for table, rows in frozen_rows]

    @property
    def step(self) -> int:
        return len(self.losses) + len(self._unread)

    @property
    def is_main_process(self) -> bool:
        """Of a team's processes, only the first writes files."""
        return self.process_group is None or self.process_group.rank == 0

    def run(self, until: int | None = None) -> None:
        config = self.config
        batches = batch_rows(len(self.objective), config.batch_size, config.seed, self.step)
        signals = deferring_signals() if self.checkpoint else nullcontext()
        with signals, progress_bar("training", config.steps, self.step) as advance:
            while self.step < min(until or config.steps, config.steps):
                self.update(next(batches))
                if stop_requested.is_set() and self.is_main_process:
                    self.save()  # before any output: Ctrl-C may have closed the pipe that it goes to
                    log(f"Stopped at step {self.step:,}, with a checkpoint for the same command to go on from.")
                    raise Interrupted
                advance(1)
                if len(self._unread) >= READ_LOSS_EVERY:
                    self._read_losses()
                if time.monotonic() - self._saved_at > self.checkpoint_seconds:
                    self.save()
        self._read_losses()

    def save(self) -> None:
        self._read_losses()
        if self.checkpoint and self.is_main_process:
            runner = self.runner
            progress = {
                "losses": self.losses,
                "checks": self.checks,
                "max_tokens": runner.max_tokens,
                "scaler": runner.scaler.state_dict(),
            }
            save_checkpoint(self.checkpoint, self.optimizer, progress)
        self._saved_at = time.monotonic()

    def update(self, rows: np.ndarray) -> None:
        """One step on these examples. Nothing in it waits for the device."""
        # Each step has its own streams, so a checkpoint needs no random state.
        seed, scaler, process_group = self.config.seed, self.runner.scaler, self.process_group
        items = self.objective.items(rows, np.random.default_rng(derive_seed(seed, "mask", self.step)))
        torch.manual_seed(derive_seed(seed, "dropout", self.step) + (process_group.rank if process_group else 0))
        loss = self.runner.gradient(
            self.objective, process_group.share(items) if process_group else items, count_targets(items)
        )
        if process_group:
            loss = process_group.all_reduce(self.parameters, loss)
        if items:
            self.optimizer.param_groups[0]["lr"] = self.config.rate(self.step)
            scaler.unscale_(self.optimizer)
            torch.nn.utils.clip_grad_norm_(self.parameters, MAX_GRADIENT_NORM)
            scaler.step(self.optimizer)
            scaler.update()
        for table, frozen, values in self._frozen_rows:
            table[frozen] = values
        self._unread.append(loss)

    def _read_losses(self) -> None:
        losses = torch.stack(self._unread).tolist() if self._unread else []
        self._unread = []
        for loss in losses:
            if not math.isfinite(loss):
                raise Diverged(f"the loss became {loss} at step {self.step + 1}; lower the learning rate")
            self.losses.append(loss)
