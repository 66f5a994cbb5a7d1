"""The public function that pretrains a model from scratch."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oolong.api.paths import PathLike, Paths, path_list
from oolong.api.texts import ShiftOptions, make_transformation
from oolong.common.cache import cache_folder, named_digests
from oolong.common.errors import Diverged, InputError, unknown_name
from oolong.common.files import atomic_folder, check_empty
from oolong.common.hashing import digest
from oolong.data.corpus import read_passages
from oolong.data.formats.aligned_lines import parallel_lines
from oolong.data.formats.tables import Row, Table, format_of
from oolong.models.tokenization.training import TRAINER_VERSION
from oolong.models.wordlevel.source import WordModelSource
from oolong.pretraining.recipe import KINDS, Recipe, Sizes
from oolong.pretraining.texts import Line, Text, select_text
from oolong.shifts.condition import in_pieces
from oolong.training.config import Runtime
from oolong.training.hardware import choose_hardware

CHECKPOINT_SECONDS = 300


def pretrain(
    kind: str,
    text: Paths,
    out: PathLike,
    *,
    target: Paths = (),
    vectors: PathLike | None = None,
    condition: Any = "original",
    encoding: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Pretrain a small model from scratch, into a folder that a study can name under `models`.

    Except for word vectors, an interrupted call resumes from its checkpoint when it is repeated.

    Args:
        kind: "vectors" (skip-gram word vectors), "elmo", "cove", "bert" or "gpt".
        text: One or more files with one passage per line, or CoNLL-U treebanks. The text is held in memory.
        out: A new or empty folder for the model.
        target: For CoVe, which requires it: a line-by-line translation of each `text` file.
        vectors: For CoVe: a file of word vectors, or a folder that this function wrote. By default they are trained
            first.
        condition: The text shifts to apply to `text` before training, written as in a study.
        encoding: The encoding of the `text`, `target` and `vectors` files, such as "cp1250". The default is UTF-8.
        **options: The model's size, the training settings, and settings for the shifts.
            words: Train on about this many words from the start of the text. The default is all of it.
            width: The hidden size. The default is 100 for vectors, 128 for CoVe, and otherwise 256.
            layers: The default is 2 for ELMo and CoVe, and 4 for BERT and GPT. Vectors have none.
            vocabulary_size: The default is 200,000 for vectors, 20,000 for ELMo, and otherwise 8,000.
            epochs: The default is 10 for vectors, 2 for ELMo, 8 for CoVe, and 5 for BERT and GPT.
            batch_size: The default is 32. Vectors have none.
            learning_rate: The default is 0.025 for vectors, 3e-3 for ELMo and CoVe, and 1e-3 for BERT and GPT.
            seed: The seed of the training and of the shifts. The default is 42.
            tokenizer: The tokenizer that counts subwords for word-swap's `match: pieces`.
            parser: The dependency parser, for shifts that need trees: "stanza" (the default), "stanza:LANGUAGE",
                "spacy" or "spacy:MODEL".
            order_models: A folder of ordering models for `galactic` shifts, in addition to the built-in ones.
            plugins: Python files that define your own shifts.

    Returns:
        The record that is saved as the folder's pretraining.json. It has these keys:
        - `recipe`: the kind and its settings, with the defaults filled in.
        - `text`, `target`, `vectors`, `shifts`: what the model was trained on.
        - `lines`, `words`: how much text was read.
        - `format`, `hardware`, `libraries`: the record's version, the device, and the libraries' versions.
        - For vectors, `vocabulary`: the number of words that have a vector.
        - For other kinds, `parameters`, `steps`, `resumed_at_step`, the training `losses`, and the `held_out_loss`
          `before` and `after` training (None if the text is too short to hold any out).

    Raises:
        InputError: If the kind, an option or the condition is invalid, an input can't be read or doesn't suit the kind,
            `out` is not empty, or training diverges.

    Examples:
        >>> record = oolong.pretrain("bert", "corpus.txt", "reversed-bert", condition="reverse", layers=2)
    """
    if kind not in KINDS:
        raise unknown_name("kind of model", kind, KINDS)
    shift_keys = ShiftOptions.__annotations__.keys() - {"seed"}  # the recipe holds the seed
    shift_options = {name: options.pop(name) for name in shift_keys & options.keys()}
    recipe = Recipe.of(kind, Sizes.parse(options))
    folder = Path(out).absolute()
    sources = path_list(text)
    targets = path_list(target)
    if kind == "cove" and len(targets) != len(sources):
        raise InputError("CoVe learns from translations; give a --target for each --text, matching it line by line")
    if kind != "cove" and (targets or vectors):
        raise InputError(f"--target and --vectors are for CoVe, not for {kind}")
    source = None if vectors is None else WordModelSource.at(Path(vectors), encoding)
    if vectors is not None and (source is None or source.kind != "vectors"):
        raise InputError(f"{vectors}: no word vectors here; name their file, or an `oolong pretrain vectors` folder")
    check_empty(folder)

    selected = select_text(_read_lines(sources, targets, encoding), recipe)
    shift_options["seed"] = recipe.seed
    lines, shift_identities = _shift_lines(selected.lines, sources, encoding, condition, shift_options)
    shifted = Text(lines[: len(selected.train)], lines[len(selected.train) :])
    hardware = choose_hardware()
    inputs = {
        "text": named_digests(sources),
        "target": named_digests(targets),
        "vectors": [os.fspath(vectors or ""), source.revision] if source else None,
        "shifts": shift_identities,
        "hardware": vars(hardware),
    }

    from oolong.pretraining.pretrain import pretrain_model

    # The checkpoint folder is named after all the inputs, so only an identical call resumes from it.
    work = cache_folder() / "pretraining" / digest(str(folder.resolve()))
    checkpoints = work / digest(recipe.model_dump(), inputs, shifted, TRAINER_VERSION)
    runtime = Runtime(hardware, checkpoints, CHECKPOINT_SECONDS)
    try:
        with atomic_folder(folder) as scratch:
            record = pretrain_model(recipe, runtime, shifted, source.load() if source else None, scratch, inputs)
    except Diverged as error:
        raise InputError(str(error)) from None
    shutil.rmtree(work, ignore_errors=True)
    return record


def _read_lines(sources: list[Path], targets: list[Path], encoding: str | None) -> Iterator[Line]:
    """Yield (text,) for each passage, or (text, translation) if there are targets."""
    if targets:
        return (texts for pair in zip(sources, targets, strict=True) for _, texts in parallel_lines(pair, encoding))
    return ((text,) for text, _ in read_passages(sources, encoding))


def _shift_lines(
    lines: list[Line], paths: list[Path], encoding: str | None, condition: Any, options: Any
) -> tuple[list[Line], list[Any]]:
    """Return the lines, with their translations unshifted, and the shifts' settings. Treebanks supply their trees."""
    has_trees = all(format_of(path) == "conllu" for path in paths)

    def rows() -> Iterator[Row]:
        trees = (tree for _, tree in read_passages(paths, encoding))
        return (Row(number, line, next(trees) if has_trees else None) for number, line in enumerate(lines, 1))

    table = Table(paths[0], "conllu" if has_trees else "text", ["text"], rows, count=len(lines))
    transformation = make_transformation(condition, table, [], **options)
    if in_pieces(transformation.shifts):
        raise InputError("the tokenizer is trained after the shifts; to shift its pieces, pretrain in a study")
    transformation.check()
    return [tuple(cells) for cells in transformation.rows()], [shift.identity() for shift in transformation.shifts]
