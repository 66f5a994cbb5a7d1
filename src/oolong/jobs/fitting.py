"""What pretraining and fine-tuning share: setting up the loop, and recording how it went."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import torch

from oolong.jobs.base import JobContext
from oolong.jobs.train import TrainingJob
from oolong.models.forward import ForwardPass
from oolong.training.distributed import ProcessGroup
from oolong.training.objective import Objective
from oolong.training.runner import MicroBatchRunner
from oolong.training.trainer import Trainer


def make_runner(context: JobContext, forward: ForwardPass) -> MicroBatchRunner:
    context.set_up()
    return MicroBatchRunner(forward, context.hardware)


def make_training(
    job: TrainingJob,
    context: JobContext,
    runner: MicroBatchRunner,
    objective: Objective,
    work: Path,
    process_group: ProcessGroup | None = None,
) -> Trainer:
    checkpoint = work / f"checkpoint-{job.config.learning_rate}.safetensors"
    return Trainer(runner, objective, job.config, checkpoint, context.checkpoint_seconds, process_group)


def account(job: TrainingJob, training: Trainer, out: Path) -> dict[str, Any]:
    """Write the loss curve, and return what every training record holds."""
    steps = range(len(training.losses))
    curve = {"step": [step + 1 for step in steps], "loss": training.losses}
    pq.write_table(pa.table(curve | {"learning_rate": [*map(training.config.rate, steps)]}), out / "curve.parquet")
    device = training.runner.hardware.device
    return {
        "model": job.model.source.name,
        "device": torch.cuda.get_device_name() if device == "cuda" else device,
        "threads": torch.get_num_threads(),
        "processes": job.processes,
        "learning_rate": training.config.learning_rate or None,
        "steps": training.step,
        "resumed_at_step": training.resumed_at,
    }
