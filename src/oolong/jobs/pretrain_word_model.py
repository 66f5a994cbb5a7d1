"""Word-level models as a run starts from them, and the job that pretrains one within a study."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oolong.common.errors import InputError
from oolong.data.corpus import read_passages
from oolong.jobs.base import Job, JobContext
from oolong.models.wordlevel.source import WordModelSource
from oolong.pretraining.recipe import Recipe
from oolong.pretraining.texts import take_words
from oolong.store.folder import Store
from oolong.tasks.reading import read_split
from oolong.tasks.split import Split

if TYPE_CHECKING:
    from oolong.models.wordlevel.model import WordModel


@dataclass(frozen=True, eq=False)
class WordStart:
    name: str
    origin: "WordModelSource | PretrainWordModelJob | None"  # None from scratch

    @property
    def needs(self) -> tuple[Job, ...]:
        return (self.origin,) if isinstance(self.origin, Job) else ()

    @property
    def revision(self) -> str | None:
        return self.origin.revision if isinstance(self.origin, WordModelSource) else None

    def load(self, store: Store) -> "WordModel":
        from oolong.models.wordlevel.model import WordModel

        if isinstance(self.origin, PretrainWordModelJob):
            return WordModel.open(store.folder(self.origin.key) / "model")
        return self.origin.load() if self.origin else WordModel.blank()


@dataclass(frozen=True, eq=False)
class PretrainWordModelJob(Job):
    kind = "pretrain-words"
    parts = ("data", "training", "words")
    trains = True

    recipe: Recipe
    text: Split  # for CoVe, with its translations
    identity: list[object]  # the text's, when the study was planned
    vectors: WordStart | None

    @property
    def needs(self) -> tuple[Job, ...]:
        return self.vectors.needs if self.vectors else ()

    def settings(self) -> dict[str, Any]:
        return self.recipe.key_fields() | {"text": self.identity, "vectors": self.vectors and self.vectors.revision}

    def run(self, context: JobContext, out: Path) -> dict[str, Any]:
        from oolong.pretraining.models import pretrain_model
        from oolong.pretraining.trainer import ScratchTrainer

        if self.recipe.kind == "cove":
            found = ((record.fields[0], record.label[0]) for record in read_split("generation", self.text))
            lines = take_words(found, self.recipe.words)
        else:
            lines = take_words(((text,) for text, _ in read_passages(self.text.paths)), self.recipe.words)
        if self.text.identity() != self.identity:
            raise InputError(f"{self.text.paths[0]} changed after planning; run the study again")
        context.set_up()
        trainer = ScratchTrainer(
            self.recipe, context.hardware, context.store.work(self.key), context.checkpoint_seconds
        )
        vectors = self.vectors.load(context.store) if self.vectors else None
        record = pretrain_model(
            trainer, lines, vectors, out / "model", {"text": [path.name for path in self.text.paths]}
        )
        return {key: record[key] for key in ("text", "words", "steps", "held_out_loss") if key in record}
