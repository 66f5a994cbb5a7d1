"""Jobs that train: continued pretraining and fine-tuning. Running them loads torch; planning them doesn't."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oolong.common.hashing import derive_seed
from oolong.common.versions import RESULT_VERSIONS
from oolong.jobs.base import Job, JobContext
from oolong.jobs.pretrain_word_model import WordStart
from oolong.jobs.repair import RepairEmbeddingsJob
from oolong.jobs.tokenize import TokenizeJob
from oolong.models.location import locate
from oolong.models.source import ModelSource
from oolong.models.transfer import TransferMethod
from oolong.shifts.base import ModelShift
from oolong.shifts.condition import shift_model, shift_word_model
from oolong.store.folder import Store
from oolong.tasks.format import TaskFormat
from oolong.training.config import TrainConfig

if TYPE_CHECKING:
    from oolong.models.pretrained import Pretrained
    from oolong.models.wordlevel.model import WordModel


@dataclass(frozen=True, eq=False)
class ShiftedModel:
    source: ModelSource | WordStart
    shifts: tuple[ModelShift, ...]
    identities: list[dict[str, Any]]
    repair: RepairEmbeddingsJob | None = None
    drawn: bool = False  # its weights are random

    @property
    def needs(self) -> tuple[Job, ...]:
        return self.source.needs if isinstance(self.source, WordStart) else (self.repair,) if self.repair else ()

    def load(self, store: Store, seed: int) -> "Pretrained | WordModel":
        if isinstance(self.source, WordStart):
            return shift_word_model(self.source.load(store), self.shifts, seed)
        if self.repair:  # it replaces every row, so the shifted ones are never made
            return self.repair.result(store, seed)
        model = self.source.load()
        return shift_model(model.randomised(derive_seed(seed, "weights")) if self.drawn else model, self.shifts, seed)


@dataclass(frozen=True, eq=False)
class TrainingJob(Job):
    trains = True

    model: ShiftedModel
    tokens: TokenizeJob
    config: TrainConfig
    train: str
    precision: str

    def shift_versions(self) -> dict[str, int]:
        words = {"words": RESULT_VERSIONS["words"]} if isinstance(self.model.source, WordStart) else {}
        return words | {f"shift {shift.name}": shift.version for shift in self.model.shifts}

    def settings(self) -> dict[str, Any]:
        return {
            "model_revision": self.model.source.revision,
            "random_weights": self.model.drawn,
            "model_shifts": self.model.identities,
            "text_shifts": self.tokens.text.identities,
            **self.tokens.text.data.settings(),
            **self.tokens.settings(),
            **self.config.key_fields(),
            "train": self.train,
            "precision": self.precision,
        }


@dataclass(frozen=True, eq=False)
class ContinuedPretrainingJob(TrainingJob):
    kind = "pretrain"
    parts = ("surgery", "training")

    mask_rate: float
    gpus: int  # like the thread count, it changes only rounding and dropout draws

    @property
    def processes(self) -> int:
        return self.gpus

    @property
    def needs(self) -> tuple[Job, ...]:
        return (self.tokens, *self.model.needs)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"mask_rate": self.mask_rate}

    def run(self, context: JobContext, out: Path) -> dict[str, Any]:
        if self.gpus > 1:
            from oolong.jobs.distributed import pretrain_across

            return pretrain_across(self, context, out)

        from oolong.jobs.pretraining import pretrain

        return pretrain(self, context, out)

    def result(self, store: Store) -> "Pretrained":
        return ModelSource(locate("model", store.folder(self.key))).load()


@dataclass(frozen=True)
class Validation:
    """What training rows are held out for."""

    held_out_rows: int
    drop_rates_at: int | None  # a step
    stop_early: int | None
    scored: bool = False  # to choose the learning rate by

    def key_fields(self) -> dict[str, Any]:
        stopping = {"drop_rates_at": self.drop_rates_at, "stop_early": self.stop_early}
        return {"held_out_rows": self.held_out_rows, "scored": self.scored} | stopping


@dataclass(frozen=True, eq=False)
class FinetuneJob(TrainingJob):
    kind = "finetune"
    parts = ("surgery", "training", "metrics")

    task_format: TaskFormat
    transfer: TransferMethod
    pretraining: ContinuedPretrainingJob | None
    keeping: dict[str, Any] | None  # if the model is kept: how to make its condition again
    savings: Validation | None = None
    rivals: tuple["FinetuneJob", ...] = ()  # at other learning rates; only the early leader is trained to the end

    @property
    def needs(self) -> tuple[Job, ...]:
        starts = {job.pretraining.key: job.pretraining for job in (self, *self.rivals) if job.pretraining}
        return (self.tokens, *(starts.values() or self.model.needs))

    def settings(self) -> dict[str, Any]:
        settings = super().settings() | {
            "form": self.task_format.key_fields(),
            "use": self.transfer.key_fields(),
            "keep_model": bool(self.keeping),
        }
        if self.savings:
            rates = [job.config.learning_rate for job in self.rivals]
            settings |= {"savings": self.savings.key_fields(), "rival_learning_rates": rates}
        return settings

    def run(self, context: JobContext, out: Path) -> dict[str, Any]:
        from oolong.jobs.finetuning import finetune

        return finetune(self, context, out)

    @property
    def train_size(self) -> int:
        if not self.config.steps:
            return self.task_format.shots or 0
        return self.tokens.text.data.sizes["train"] - (self.savings.held_out_rows if self.savings else 0)

    def start(self, store: Store) -> "Pretrained | WordModel":
        # Weights are shifted once: a pretraining job has done it already.
        return self.pretraining.result(store) if self.pretraining else self.model.load(store, self.config.seed)
