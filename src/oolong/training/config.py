"""How long, how fast and in what order a network is trained."""

import math
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class TrainConfig:
    steps: int
    batch_size: int
    learning_rate: float
    warmup: float
    seed: int

    def key_fields(self) -> dict[str, Any]:
        return {
            "steps": self.steps,
            "batch_size": self.batch_size,
            "learning_rate": self.learning_rate,
            "warmup": self.warmup,
            "seed": self.seed,
        }

    def rate(self, step: int) -> float:
        """Linear warm-up from zero, then linear decay to zero."""
        warm = min(math.ceil(self.warmup * self.steps), self.steps - 1)  # a lone step must not have rate 0
        return self.learning_rate * (step / warm if step < warm else (self.steps - step) / (self.steps - warm))


def count_steps(examples: int, batch_size: int, epochs: float) -> int:
    return math.ceil(round(epochs * math.ceil(examples / batch_size), 6))
