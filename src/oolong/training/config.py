"""The settings of a training run. This module imports no torch, so planning can use it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from oolong.common.hashing import derive_seed
from oolong.data.examples import sample_rows
from oolong.training.hardware import Hardware


@dataclass(frozen=True)
class TrainConfig:
    """The optimiser's settings, for fine-tuning and for every kind of pretraining."""

    steps: int
    batch_size: int
    learning_rate: float
    warmup: float  # as a share of the steps
    seed: int
    weight_decay: float = 0
    scheduler: str = "linear"

    def rate(self, step: int) -> float:
        """Return the learning rate at a step: linear warm-up from zero, and then the scheduler's decay."""
        warm = min(math.ceil(self.warmup * self.steps), self.steps - 1)  # a run of one step must not have rate 0
        left = (self.steps - step) / (self.steps - warm)
        decay = {"linear": left, "cosine": (1 - math.cos(math.pi * left)) / 2, "constant": 1}[self.scheduler]
        return self.learning_rate * (step / warm if step < warm else decay)


@dataclass(frozen=True)
class Validation:
    """How many training rows fine-tuning holds out, and what it uses them for."""

    size: int = 0
    prune_at: int | None = None  # the step after which only the best learning rate continues
    patience: int | None = None  # stop early after this many evaluations without improvement
    scored: bool = False  # the held-out rows are scored at the end, so that the report can choose a learning rate

    def rows(self, examples: int, seed: int) -> np.ndarray:
        """Return the indices of the held-out rows, out of `examples` training rows."""
        return sample_rows(examples, self.size, derive_seed(seed, "held out"))


@dataclass(frozen=True)
class Runtime:
    """Where training runs and keeps its checkpoints. None of this is part of a job's key."""

    hardware: Hardware
    folder: Path | None = None  # without one, there are no checkpoints
    checkpoint_seconds: float = math.inf
    process_group: Any = None  # a ProcessGroup, if several processes train one model

    def checkpoint(self, name: str) -> Path | None:
        return self.folder / f"{name}.safetensors" if self.folder else None


def count_steps(examples: int, batch_size: int, epochs: float) -> int:
    """Return the number of steps in `epochs`, which may be fractional. Rounding keeps float error from adding one."""
    return math.ceil(round(epochs * math.ceil(examples / batch_size), 6))
