"""The job that makes a small transformer and its tokenizer, for a study to pretrain."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oolong.jobs.base import JobContext
from oolong.jobs.cost import Cost, text_cost
from oolong.jobs.providers import ModelJob
from oolong.jobs.shift_text import ShiftTextJob
from oolong.pretraining.recipe import Recipe
from oolong.store.records import Record
from oolong.training.hardware import Hardware


@dataclass(frozen=True, eq=False)
class NewModelJob(ModelJob):
    """Trains a tokenizer on the words of a shifted corpus. The weights that it saves are drawn again for each seed."""

    kind = "new-model"
    trains = False

    recipe: Recipe
    text: ShiftTextJob

    def key_fields(self) -> dict[str, Any]:
        return self.recipe.model_dump(include={"kind", "width", "layers", "vocabulary_size"})

    def cost(self, hardware: Hardware) -> Cost:
        recipe = self.recipe
        parameters = 12 * recipe.layers * recipe.width**2 + recipe.vocabulary_size * recipe.width
        return Cost(text_cost("tokenize", self.text.data.words).seconds + 1, 4 * parameters)

    def run(self, context: JobContext, out: Path) -> Record:
        from oolong.pretraining.transformer import save_untrained

        texts = (text for (text,) in self.text.column(context.store, "train", "text"))
        save_untrained(self.recipe, texts, out / "model")
        return {}
