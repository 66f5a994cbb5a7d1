"""The call that pretrains a model from scratch."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oolong.api.paths import PathLike, Texts, named_digests, paths_of
from oolong.api.texts import ShiftOptions, make_transformation
from oolong.common.errors import Diverged, InputError, unknown_name
from oolong.common.files import atomic_folder, check_empty
from oolong.common.hashing import digest
from oolong.data.corpus import read_passages
from oolong.data.parallel import parallel_lines
from oolong.data.tables import Row, Table, format_of
from oolong.models.wordlevel.source import WordModelSource
from oolong.pretraining.recipe import KINDS, Recipe, Sizes
from oolong.pretraining.texts import Line, take_words
from oolong.training.config import Runtime
from oolong.training.hardware import choose_hardware

CHECKPOINT_SECONDS = 300


def pretrain(
    kind: str,
    text: Texts,
    out: PathLike,
    *,
    target: Texts = (),
    vectors: PathLike | None = None,
    condition: Any = "original",
    **options: Any,
) -> dict[str, Any]:
    """Train `vectors`, `elmo`, `cove`, `bert` or `gpt` on a text, shifted by `condition`, into the new folder `out`.

    `options` are the sizes, such as `width` and `epochs`, and those of `transform`. Returns the folder's record.
    """
    if kind not in KINDS:
        raise unknown_name("kind of model", kind, KINDS)
    shifting: Any = {
        name: options.pop(name) for name in (ShiftOptions.__annotations__.keys() - {"seed"}) & options.keys()
    }
    recipe, folder = Recipe.of(kind, Sizes.parse(options)), Path(out).absolute()
    sources, targets = paths_of(text), paths_of(target)
    if kind == "cove" and len(targets) != len(sources):
        raise InputError("CoVe learns from translations; give a --target for each --text, matching it line by line")
    if kind != "cove" and (targets or vectors):
        raise InputError(f"--target and --vectors are for CoVe, not for {kind}")
    source = None if vectors is None else WordModelSource.at(Path(vectors))
    if vectors is not None and (source is None or source.kind != "vectors"):
        raise InputError(
            f"{vectors}: no word vectors here; name their file, or a folder from `oolong pretrain vectors`"
        )
    check_empty(folder)

    lines = take_words(_read(sources, targets), recipe.words)
    shifted, shifts = _shifted(lines, sources, condition, shifting | {"seed": recipe.seed})
    inputs = {
        "text": named_digests(sources),
        "target": named_digests(targets),
        "vectors": source and [os.fspath(vectors or ""), source.revision],
        "shifts": shifts,
        "hardware": vars(hardware := choose_hardware()),
    }

    from oolong.pretraining.models import pretrain_model

    # The same command finds its checkpoint again, and no other does.
    work = folder.with_name(f".{folder.name}-{digest(recipe.key_fields(), inputs, shifted)}")
    runtime = Runtime(hardware, work, CHECKPOINT_SECONDS)
    try:
        with atomic_folder(folder) as scratch:
            record = pretrain_model(recipe, runtime, shifted, source.load() if source else None, scratch, inputs)
    except Diverged as error:
        raise InputError(str(error)) from None
    shutil.rmtree(work, ignore_errors=True)
    return record


def _read(sources: list[Path], targets: list[Path]) -> Iterator[Line]:
    if targets:
        return (texts for pair in zip(sources, targets, strict=True) for _, texts in parallel_lines(pair))
    return ((text,) for text, _ in read_passages(sources))


def _shifted(lines: list[Line], paths: list[Path], condition: Any, options: Any) -> tuple[list[Line], list[Any]]:
    """The lines with their first text shifted, and the shifts' identities. Treebanks give their own trees."""
    parsed = all(format_of(path) == "conllu" for path in paths)

    def rows() -> Iterator[Row]:
        trees = (tree for _, tree in read_passages(paths))
        return (Row(number, line, next(trees) if parsed else None) for number, line in enumerate(lines, 1))

    transformation = make_transformation(
        condition, Table(paths[0], "conllu" if parsed else "text", ["text"], rows, count=len(lines)), [], **options
    )
    return [tuple(cells) for cells in transformation.rows()], [shift.identity() for shift in transformation.shifts]
