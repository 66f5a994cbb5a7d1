"""Pretrain any kind of model, and write it into a folder."""

from pathlib import Path
from typing import Any

from oolong.common.files import write_json
from oolong.common.versions import library_versions
from oolong.models.wordlevel.model import WordModel
from oolong.pretraining.lstm import train_cove, train_elmo
from oolong.pretraining.recipe import FORMAT, RECORD, Recipe, Sizes
from oolong.pretraining.texts import Text, words_in
from oolong.pretraining.word2vec import train_vectors
from oolong.training.config import Runtime


def pretrain_model(
    recipe: Recipe, runtime: Runtime, text: Text, vectors: WordModel | None, folder: Path, inputs: dict[str, Any]
) -> dict[str, Any]:
    """Train a model, write it and its record into `folder`, and return the record.

    `inputs` describes the training data, and is copied into the record. Without `vectors`, CoVe first trains its own.
    """
    folder.mkdir(exist_ok=True)
    if recipe.is_transformer:
        from oolong.pretraining.transformer import train_transformer

        results = train_transformer(recipe, runtime, text, folder)
    else:
        if recipe.kind == "vectors":
            model = train_vectors(recipe, text.lines, folder / "vectors.txt")
            results = {"vocabulary": len(model.words)}
        elif recipe.kind == "elmo":
            model, results = train_elmo(recipe, runtime, text)
        else:
            vectors = vectors or train_vectors(Recipe.of("vectors", Sizes(seed=recipe.seed)), text.lines)
            model, results = train_cove(recipe, runtime, text, vectors)
        model.save(folder)
    text_size = {"lines": len(text.lines), "words": sum(map(words_in, text.lines))}
    header = {"format": FORMAT, "recipe": recipe.model_dump()}
    record = {**header, **inputs, **text_size, **results, "libraries": library_versions()}
    write_json(folder / RECORD, record)
    return record
