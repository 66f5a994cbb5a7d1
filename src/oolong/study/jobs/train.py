"""Jobs that train: continued pretraining and fine-tuning. Running them loads torch; planning them doesn't."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oolong.models.location import Location, locate
from oolong.models.source import ModelSource
from oolong.shifts.base import ModelShift
from oolong.shifts.condition import shift_model
from oolong.study.jobs.base import Context, Job
from oolong.study.jobs.repair import RepairRows
from oolong.study.jobs.text import Tokenize
from oolong.study.store import Store
from oolong.training.schedule import Schedule

if TYPE_CHECKING:
    from oolong.models.pretrained import Pretrained


@dataclass(frozen=True, eq=False)
class ShiftedModel:
    source: ModelSource
    shifts: tuple[ModelShift, ...]
    identities: list[dict[str, Any]]
    repair: RepairRows | None = None

    @property
    def needs(self) -> tuple[Job, ...]:
        return (self.repair,) if self.repair else ()

    def load(self, store: Store, seed: int) -> "Pretrained":
        # A repair replaces every row, so the shifted ones are never made.
        return self.repair.result(store, seed) if self.repair else shift_model(self.source.load(), self.shifts, seed)


@dataclass(frozen=True, eq=False)
class TrainingJob(Job):
    trains = True

    model: ShiftedModel
    tokens: Tokenize
    schedule: Schedule
    train: str
    precision: str

    @property
    def location(self) -> Location:
        return self.model.source.location

    def shift_versions(self) -> dict[str, int]:
        return {f"shift {shift.name}": shift.version for shift in self.model.shifts}

    def settings(self) -> dict[str, Any]:
        return {
            "model_revision": self.location.revision,
            "model_shifts": self.model.identities,
            "text_shifts": self.tokens.text.identities,
            **self.tokens.text.data.settings(),
            **self.tokens.settings(),
            **vars(self.schedule),
            "train": self.train,
            "precision": self.precision,
        }


@dataclass(frozen=True, eq=False)
class Pretrain(TrainingJob):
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

    def run(self, context: Context, out: Path) -> dict[str, Any]:
        if self.gpus > 1:
            from oolong.study.jobs.spanning import pretrain_across

            return pretrain_across(self, context, out)

        from oolong.study.jobs.pretraining import pretrain

        return pretrain(self, context, out)

    def result(self, store: Store) -> "Pretrained":
        return ModelSource(locate("model", store.folder(self.key))).load()


@dataclass(frozen=True)
class Savings:
    held_out_rows: int
    drop_rates_at: int | None  # a step
    stop_early: int | None


@dataclass(frozen=True, eq=False)
class Finetune(TrainingJob):
    kind = "finetune"
    parts = ("surgery", "training", "metrics")

    pretraining: Pretrain | None
    keep_model: bool
    savings: Savings | None = None
    rivals: tuple["Finetune", ...] = ()  # at other learning rates; only the early leader is trained to the end

    @property
    def needs(self) -> tuple[Job, ...]:
        starts = {job.pretraining.key: job.pretraining for job in (self, *self.rivals) if job.pretraining}
        return (self.tokens, *(starts.values() or self.model.needs))

    def settings(self) -> dict[str, Any]:
        settings = super().settings() | {"keep_model": self.keep_model}
        if self.savings:
            rates = [job.schedule.learning_rate for job in self.rivals]
            settings |= {"savings": vars(self.savings), "rival_learning_rates": rates}
        return settings

    def run(self, context: Context, out: Path) -> dict[str, Any]:
        from oolong.study.jobs.finetuning import finetune

        return finetune(self, context, out)

    @property
    def train_size(self) -> int:
        return self.tokens.text.data.sizes["train"] - (self.savings.held_out_rows if self.savings else 0)

    def start(self, store: Store) -> "Pretrained":
        # Weights are shifted once: a pretraining job has done it already.
        return self.pretraining.result(store) if self.pretraining else self.model.load(store, self.schedule.seed)
