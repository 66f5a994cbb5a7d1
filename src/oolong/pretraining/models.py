"""Pretraining any kind of model into a folder."""

from pathlib import Path
from typing import Any

from oolong.common.files import write_json
from oolong.common.versions import library_versions
from oolong.data.corpus import count_words
from oolong.models.wordlevel.model import WordModel
from oolong.pretraining.lstm import train_cove, train_elmo
from oolong.pretraining.recipe import FORMAT, RECORD, Recipe, Sizes
from oolong.pretraining.texts import Line
from oolong.pretraining.word2vec import train_vectors
from oolong.training.config import Runtime


def pretrain_model(
    recipe: Recipe, runtime: Runtime, lines: list[Line], vectors: WordModel | None, folder: Path, inputs: dict[str, Any]
) -> dict[str, Any]:
    """Write the model and its record, and return the record. Without `vectors`, CoVe trains its own first."""
    folder.mkdir(exist_ok=True)
    if recipe.kind in ("bert", "gpt"):
        from oolong.pretraining.transformer import train_transformer

        found = train_transformer(recipe, runtime, lines, folder)
    else:
        if recipe.kind == "vectors":
            model = train_vectors(recipe, lines, folder / "vectors.txt")
            found = {"vocabulary": len(model.words)}
        elif recipe.kind == "elmo":
            model, found = train_elmo(recipe, runtime, lines)
        else:
            vectors = vectors or train_vectors(Recipe.of("vectors", Sizes(seed=recipe.seed)), lines)
            model, found = train_cove(recipe, runtime, lines, vectors)
        model.save(folder)
    read = {"lines": len(lines), "words": sum(count_words(line[0]) for line in lines)}
    record = {
        "format": FORMAT,
        "recipe": recipe.key_fields(),
        **inputs,
        **read,
        **found,
        "libraries": library_versions(),
    }
    write_json(folder / RECORD, record)
    return record
