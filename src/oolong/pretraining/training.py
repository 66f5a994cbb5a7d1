"""Train a newly initialised network according to a recipe."""

from collections.abc import Callable
from typing import Any

from oolong.models.execution.forward import ForwardPass
from oolong.pretraining.recipe import WARMUP, Recipe
from oolong.pretraining.texts import Line, Text
from oolong.training.config import Runtime, TrainConfig, count_steps
from oolong.training.language_model import train_lm
from oolong.training.objective import Objective
from oolong.training.runner import MicroBatchRunner


def train_network(
    network: Any,
    pad_id: int,
    objective: Callable[[list[Line]], Objective],
    text: Text,
    recipe: Recipe,
    runtime: Runtime,
) -> dict[str, Any]:
    """Train on the `objective` of the text's lines, and return the losses and sizes for the model's record."""
    training_set, held_out = map(objective, text)
    runner = MicroBatchRunner(ForwardPass(network, segments=False, pad_id=pad_id), runtime.hardware)
    steps = count_steps(len(training_set), recipe.batch_size, recipe.epochs)
    config = TrainConfig(steps, recipe.batch_size, recipe.learning_rate, WARMUP, recipe.seed)
    trainer, held_out_loss = train_lm(runner, training_set, config, runtime, "checkpoint", held_out)
    network.cpu()
    return {
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        "steps": steps,
        "resumed_at_step": trainer.resumed_at,
        "held_out_loss": held_out_loss,
        "losses": [round(loss, 4) for loss in trainer.losses],
    }
