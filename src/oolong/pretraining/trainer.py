"""Running the training loop on a new network."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.models.forward import ForwardPass
from oolong.pretraining.recipe import Recipe
from oolong.pretraining.texts import Line, hold_out
from oolong.training.config import TrainConfig, count_steps
from oolong.training.hardware import Hardware
from oolong.training.objective import Objective
from oolong.training.runner import MicroBatchRunner
from oolong.training.trainer import Trainer

WARMUP = 0.05


@dataclass(frozen=True)
class ScratchTrainer:
    recipe: Recipe
    hardware: Hardware
    work: Path  # holds the checkpoint
    checkpoint_seconds: float

    def train(
        self, network: Any, pad_id: int, objective: Callable[[list[Line]], Objective], lines: list[Line]
    ) -> dict[str, Any]:
        """Train on all but the last lines. Returns the losses."""
        recipe, (training_set, held_out) = self.recipe, map(objective, hold_out(lines))
        runner = MicroBatchRunner(ForwardPass(network, segments=False, pad_id=pad_id), self.hardware)
        steps = count_steps(len(training_set), recipe.batch_size, recipe.epochs)
        config = TrainConfig(steps, recipe.batch_size, recipe.learning_rate, WARMUP, recipe.seed)
        before = runner.mean_loss(held_out)
        training = Trainer(runner, training_set, config, self.work / "checkpoint.safetensors", self.checkpoint_seconds)
        training.run()
        after = runner.mean_loss(held_out)
        network.cpu()
        return {
            "parameters": sum(parameter.numel() for parameter in network.parameters()),
            "steps": steps,
            "resumed_at_step": training.resumed_at,
            "held_out_loss": {"before": before, "after": after},
            "losses": [round(loss, 4) for loss in training.losses],
        }
