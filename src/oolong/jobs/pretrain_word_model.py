"""The job that pretrains word vectors, ELMo or CoVe within a study."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.common.errors import InputError
from oolong.common.hashing import digest
from oolong.data.corpus import read_passages
from oolong.data.text.selection import without_rows
from oolong.jobs.base import JobContext
from oolong.jobs.cost import RECURRENT_EFFICIENCY, Cost, flops_per_second
from oolong.jobs.providers import ModelJob, ModelProvider
from oolong.pretraining.recipe import Recipe
from oolong.pretraining.texts import Line, select_text
from oolong.store.folder import Store
from oolong.tasks.kinds.generation import Generation
from oolong.tasks.split import Split
from oolong.training.hardware import Hardware

# For the time estimate.
BYTES_PER_WORD = 5.5
WORD2VEC_RATE = 6e6  # words a second, times the width of their vectors


@dataclass(frozen=True, eq=False)
class PretrainWordModelJob(ModelJob):
    kind = "pretrain-words"

    recipe: Recipe
    text: Split  # for CoVe, with its translations
    text_identity: dict[str, object]  # when the study was planned
    vectors: ModelProvider | None  # CoVe's input vectors
    left_out: frozenset[int] = frozenset()  # lines, from 0, that have evaluation text

    def key_fields(self) -> dict[str, Any]:
        inputs = {"text": self.text_identity, "vectors": self.vectors.revision if self.vectors else None}
        return (
            self.recipe.model_dump() | inputs | ({"left_out": digest(sorted(self.left_out))} if self.left_out else {})
        )

    def cost(self, hardware: Hardware) -> Cost:
        recipe = self.recipe
        words = min(recipe.words or math.inf, sum(path.stat().st_size for path in self.text.paths) / BYTES_PER_WORD)
        if recipe.kind == "vectors":
            return Cost(words * recipe.epochs * recipe.width / WORD2VEC_RATE, 12 * recipe.width * 25 * words**0.5)
        outputs = 3000 if recipe.kind == "elmo" else recipe.vocabulary_size
        parameters = 16 * recipe.layers * recipe.width**2 + outputs * recipe.width
        flops = words * recipe.epochs * 6 * parameters
        return Cost(flops / flops_per_second(hardware, RECURRENT_EFFICIENCY), 4 * parameters + 1e7)

    def run(self, context: JobContext, out: Path) -> dict[str, Any]:
        from oolong.pretraining.pretrain import pretrain_model

        text = select_text(without_rows(self.lines(), self.left_out), self.recipe)
        if self.text.identity() != self.text_identity:
            raise InputError(f"{self.text.paths[0]} changed after planning; run the study again")
        runtime = context.start_training(self)
        inputs = {"text": [path.name for path in self.text.paths]}
        vectors = self.vectors.load(context.store, self.recipe.seed) if self.vectors else None
        record = pretrain_model(self.recipe, runtime, text, vectors, out / "model", inputs)
        return {key: record[key] for key in ("text", "words", "steps", "held_out_loss") if key in record}

    def lines(self) -> Iterator[Line]:
        if self.recipe.kind == "cove":
            return ((record.fields[0], record.label[0]) for record in Generation().read_split(self.text))
        return ((text,) for text, _ in read_passages(self.text.paths, self.text.layout.encoding))

    def load_model(self, store: Store, seed: int) -> Any:
        from oolong.models.wordlevel.model import WordModel

        return WordModel.open(store.folder(self.key) / "model")
