"""What pretraining and fine-tuning share: setting up the loop, and recording how it went."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import torch

from oolong.jobs.base import Context
from oolong.jobs.train import TrainingJob
from oolong.models.forward import Forward
from oolong.training.distributed import Team
from oolong.training.objective import Objective
from oolong.training.runner import Runner
from oolong.training.trainer import Training


def make_runner(context: Context, forward: Forward) -> Runner:
    context.set_up()
    return Runner(forward, context.hardware)


def make_training(
    job: TrainingJob, context: Context, runner: Runner, objective: Objective, work: Path, team: Team | None = None
) -> Training:
    checkpoint = work / f"checkpoint-{job.schedule.learning_rate}.safetensors"
    return Training(runner, objective, job.schedule, checkpoint, context.checkpoint_seconds, team)


def account(job: TrainingJob, training: Training, out: Path) -> dict[str, Any]:
    """Write the loss curve, and return what every training record holds."""
    steps = range(len(training.losses))
    curve = {"step": [step + 1 for step in steps], "loss": training.losses}
    pq.write_table(pa.table(curve | {"learning_rate": [*map(training.schedule.rate, steps)]}), out / "curve.parquet")
    device = training.runner.hardware.device
    return {
        "model": job.model.source.name,
        "device": torch.cuda.get_device_name() if device == "cuda" else device,
        "threads": torch.get_num_threads(),
        "processes": job.processes,
        "learning_rate": training.schedule.learning_rate or None,
        "steps": training.step,
        "resumed_at_step": training.resumed_at,
    }
