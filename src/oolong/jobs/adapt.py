"""The job that adapts a model to one of a study's `languages`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError
from oolong.jobs.base import JobContext
from oolong.jobs.cost import Cost, flops_per_second
from oolong.jobs.providers import ModelJob
from oolong.models.source import ModelSource
from oolong.parallel.resources import BATCH_TOKENS, MAX_STEPS, AdaptConfig, LanguageFiles
from oolong.training.hardware import Hardware

SETUP_SECONDS = 40  # for the time estimate: the tokenizer and the word alignment


@dataclass(frozen=True, eq=False)
class AdaptJob(ModelJob):
    """Writes the folder that `oolong adapt --parallel` would. All tasks and seeds share it."""

    kind = "adapt"

    model: ModelSource
    inputs: LanguageFiles
    identity: dict[str, Any]  # of the files, when the study was planned
    config: AdaptConfig
    precision: str

    def key_fields(self) -> dict[str, Any]:
        return {
            "model_revision": self.model.revision,
            "seed": self.config.seed,
            "steps": self.config.steps,
            "precision": self.precision,
        } | self.identity

    def cost(self, hardware: Hardware) -> Cost:
        info, steps = self.model.info, MAX_STEPS if self.config.steps is None else self.config.steps
        flops = 6 * info.body_parameters * BATCH_TOKENS * steps
        return Cost(SETUP_SECONDS + flops / flops_per_second(hardware, 1), 4 * info.parameters)

    def run(self, context: JobContext, out: Path) -> dict[str, Any]:
        from oolong.adaptation.folder import write
        from oolong.adaptation.from_pairs import BilingualAdaptation
        from oolong.parallel.corpus import read_corpus

        original = self.model.load()
        corpus = read_corpus(self.inputs, original.tokenizer, self.config.seed)
        if self.inputs.identity() != self.identity:
            raise InputError("one of the language's files changed after planning; run the study again")
        adapted, record = BilingualAdaptation(original, corpus, self.config, context.start_training(self)).run()
        if adapted.pad_id != original.pad_id:  # some architectures count positions from it
            raise InputError(
                f"{self.model.name}: its padding id would change with the vocabulary; choose another model"
            )
        write(adapted, self.model, self.inputs, record, out / "model")
        return {"model": self.model.name, "adapted": record}


@dataclass(frozen=True, eq=False)
class AdaptedSets:
    """The languages through which a fine-tuned model reads its evaluation sets."""

    sets: tuple[str | None, ...]  # the language of each set, in order; None for the model's own
    jobs: dict[str, AdaptJob]  # by language

    def key_fields(self, is_kept: bool) -> dict[str, Any]:
        """Only a kept model stores the languages' names."""
        return {
            "sets": [name and self.jobs[name].key for name in self.sets],
            "kept": list(self.jobs) if is_kept else [],
        }
