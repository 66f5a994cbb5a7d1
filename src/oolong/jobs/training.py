"""What the continued-pretraining and fine-tuning jobs have in common."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from oolong.jobs.base import Job
from oolong.jobs.cost import GPU_SECONDS_PER_LAYER, LOADING_SECONDS, Cost, Workload, peak_bytes, transformer_seconds
from oolong.jobs.providers import ModelProvider
from oolong.jobs.tokenize import TokenizeJob
from oolong.store.records import TrainingRecord
from oolong.training.config import TrainConfig
from oolong.training.hardware import Hardware


@dataclass(frozen=True, eq=False)
class TrainingJob(Job):
    """Trains a model on tokenised text, and stores the loss curve."""

    trains = True

    tokens: TokenizeJob
    model: ModelProvider
    config: TrainConfig
    train: str  # which parameters: "all" or "embeddings"
    precision: str
    gradient_checkpointing: bool = field(default=False, kw_only=True)  # not part of the key: it changes no result

    def key_fields(self) -> dict[str, Any]:
        text = {"text_shifts": self.tokens.text.identities} | self.tokens.text.data.key_fields()
        training = asdict(self.config) | {"train": self.train, "precision": self.precision}
        return self.model.key_fields() | text | self.tokens.key_fields() | training

    def epochs(self, steps: int) -> float:
        return steps / max(math.ceil(self.tokens.text.data.sizes["train"] / self.config.batch_size), 1)

    @property
    def workload(self) -> Workload:
        raise NotImplementedError

    def training_cost(self, hardware: Hardware, saved_models: int) -> Cost:
        """The cost of running the transformer, if the model is one, and of the job's files."""
        seconds = 0.0
        model_bytes = 1e7
        sizes = self.tokens.text.data.sizes
        if info := self.model.info:
            tokenizer = self.tokens.tokenizer.source
            vocabulary = tokenizer.info.size if tokenizer and tokenizer.borrowed else info.vocabulary
            seconds = transformer_seconds(info, vocabulary, self.tokens.token_sums, self.workload, hardware)
            if hardware.device != "cpu":
                seconds = max(seconds / self.processes, self.workload.steps * info.layers * GPU_SECONDS_PER_LAYER)
            model_bytes = 4 * (info.parameters + (vocabulary - info.vocabulary) * info.width)
        rows = self.config.steps + sum(sizes.values()) - sizes["train"]  # of the loss curve and the predictions
        return Cost(LOADING_SECONDS + seconds, model_bytes * saved_models + 20 * rows + 8000)

    def memory(self, hardware: Hardware) -> float:
        """The peak memory. A GPU takes larger micro-batches than a CPU only if they fit, so both count a CPU's."""
        if (info := self.model.info) is None:
            return 0
        examples, total, _ = self.tokens.token_sums["train"]
        batch = self.config.batch_size * total / max(examples, 1)
        tokens = max(min(batch, Hardware("cpu", "fp32").micro_batch_tokens), self.tokens.longest_estimate)
        # Without a language-model head, only the task's tokens have trained rows. Heaps' law estimates their number.
        rows = info.vocabulary if self.tokens.head.uses_lm_head else min(info.vocabulary, 30 * math.sqrt(total))
        return peak_bytes(info, self.workload, rows, tokens, self.gradient_checkpointing, hardware.precision)

    def record_training(self, trainer: Any, out: Path) -> TrainingRecord:
        """Write the `Trainer`'s loss curve, and return the entries that every training record has."""
        import pyarrow as pa
        import pyarrow.parquet as pq
        import torch

        steps = range(len(trainer.losses))
        device = trainer.runner.hardware.device
        curve = {"step": [step + 1 for step in steps], "loss": trainer.losses}
        pq.write_table(pa.table(curve | {"learning_rate": [*map(trainer.config.rate, steps)]}), out / "curve.parquet")
        return {
            "model": self.model.name,
            "device": torch.cuda.get_device_name() if device == "cuda" else device,
            "threads": torch.get_num_threads(),
            "processes": self.processes,
            "deterministic": torch.are_deterministic_algorithms_enabled(),
            "learning_rate": trainer.config.learning_rate or None,
            "steps": trainer.step,
            "resumed_at_step": trainer.resumed_at,
        }
