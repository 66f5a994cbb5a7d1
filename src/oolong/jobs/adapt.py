"""The job that adapts a model to one of a study's `languages`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from oolong.adaptation.request import BATCH_TOKENS, MAX_STEPS, Request
from oolong.common.errors import AdaptationFailed, InputError
from oolong.jobs.base import JobContext
from oolong.jobs.cost import Cost, flops_per_second
from oolong.jobs.dataset import Dataset
from oolong.jobs.providers import ModelJob
from oolong.models.location import locate
from oolong.models.tokenization.tokenizer import Tokenizer, TokenizerSource
from oolong.store.folder import Store
from oolong.training.hardware import Hardware

SETUP_SECONDS = 40  # for the time estimate: the tokenizer and the word alignment
DONOR_TOKENS = 500_000  # for the estimate of the folder's size
LANGUAGE_TOKENS = 50_000


@dataclass(frozen=True, eq=False)
class AdaptJob(ModelJob):
    """Writes the folder that `oolong adapt` would. All tasks and seeds share it."""

    kind = "adapt"

    request: Request
    identity: dict[str, Any]  # of the files, when the study was planned
    precision: str

    def key_fields(self) -> dict[str, Any]:
        settings = {"seed": self.request.seed, "steps": self.request.steps, "precision": self.precision}
        if self.request.donor:
            settings["donor_revision"] = self.request.donor.location.revision
        return {"model_revision": self.request.model.revision} | settings | self.identity

    def cost(self, hardware: Hardware) -> Cost:
        info = self.request.model.info
        steps = MAX_STEPS if self.request.steps is None else self.request.steps
        flops = 6 * info.body_parameters * BATCH_TOKENS * steps
        is_whole_donor = self.request.donor and not any(self.request.files.by_role.values())
        added = DONOR_TOKENS if is_whole_donor else LANGUAGE_TOKENS
        return Cost(SETUP_SECONDS + flops / flops_per_second(hardware, 1), 4 * (info.parameters + added * info.width))

    def run(self, context: JobContext, out: Path) -> dict[str, Any]:
        from oolong.adaptation.pipeline import Pipeline

        model = self.request.model
        try:
            record = Pipeline(self.request).run(context.start_training(self), out / "model")
        except AdaptationFailed as error:
            raise InputError(str(error)) from None  # so that the job's failure gives the message alone
        self.request.files.check_unchanged(self.identity)
        tokenizer = TokenizerSource(locate("model", out)).load()
        if tokenizer.pad_token_id != model.tokenizer.load().pad_token_id:  # some models count positions from it
            raise InputError(f"{model.name}: its padding id would change with the vocabulary; choose another model")
        notes = [f"{record.warning}." if record.warning else "", record.summary(), *record.notes]
        return {"model": model.name, "adapted": asdict(record), "notes": [note for note in notes if note]}


@dataclass(frozen=True, eq=False)
class AdaptedSets:
    """The languages through which a model reads a task's splits. None stands for the model's own."""

    sets: tuple[str | None, ...]  # of each evaluation set, in order
    sources: tuple[str | None, ...]  # of each source of the training set; empty if all are in the model's own
    jobs: dict[str, AdaptJob]  # by language
    glossed: str | None = None  # the language into which a condition translates the training text, word by word

    @property
    def read_jobs(self) -> list[AdaptJob]:
        """The jobs of the languages that some split is in. A kept model has those of the others too."""
        jobs = {self.jobs[name].key: self.jobs[name] for name in (*self.sets, *self.sources, self.glossed) if name}
        return [jobs[key] for key in sorted(jobs)]

    def key_fields(self, is_kept: bool = False) -> dict[str, Any]:
        """Only a kept model stores the languages' names."""
        return {
            "sets": [self.jobs[name].key if name else None for name in self.sets],
            "sources": [self.jobs[name].key if name else None for name in self.sources],
            "kept": list(self.jobs) if is_kept else [],
        }

    def of_set(self, data: Dataset, split: str) -> str | None:
        """Return the language of an evaluation set. The training set has one for each row instead."""
        position = data.position(split)
        return self.sets[position - 1] if position else None

    def of_row(self, data: Dataset, row: int) -> str | None:
        return self.sources[data.source_of(row)] if self.sources else None

    def tokenizer(self, store: Store, language: str) -> Tokenizer:
        return TokenizerSource(locate("model", store.folder(self.jobs[language].key))).load()

    def embeddings(self, store: Store, language: str) -> Any:
        return self.jobs[language].load_model(store, 0).embeddings
