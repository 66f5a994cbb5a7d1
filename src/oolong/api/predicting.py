"""The call that applies a model to new text."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from oolong.api.paths import PathLike, optional
from oolong.common.errors import InputError, unknown_name
from oolong.data.describe import open_table_or_text, rereadable_path
from oolong.data.examples import Example
from oolong.data.header import Layout
from oolong.data.parsing.parsers import DEFAULT_PARSER, find_parser
from oolong.data.tables import Column
from oolong.inference.inputs import InputFormat, Text
from oolong.jobs.export import DESCRIPTION
from oolong.models.location import locate
from oolong.models.source import ModelSource
from oolong.report.predictions import Predictions
from oolong.report.results import COLUMNS, read_results
from oolong.shifts.base import SearchPaths
from oolong.shifts.condition import Condition, needs_parse
from oolong.shifts.registry import ORIGINAL, Registry
from oolong.store.folder import MANIFEST, Store
from oolong.tasks.kinds.generation import Generation

_PICKING = [column for column in COLUMNS if column not in ("eval_set", "metric", "score")]


def predict(
    model: PathLike,
    texts: str | Sequence[Text] | None = None,
    *,
    file: PathLike | None = None,
    columns: Sequence[Column] = (),
    where: Mapping[str, object] | None = None,
    condition: Any = None,
    top: int | None = None,
    seed: int | None = None,
    parser: str | None = None,
    order_models: PathLike | None = None,
    plugins: Sequence[PathLike] | None = None,
) -> Predictions:
    """Apply a kept model to `texts` or to a `file`, or fill in their blanks with a masked language model.

    A kept model is given by its folder, or by its store and `where`, which picks a run by the columns of results.csv.
    A masked model fills in each text as it is, and again under `condition`; with no text, Oolong's own sentences.
    """
    if texts is not None and file is not None:
        raise InputError("give texts or a file, not both")
    folder = Path(model).expanduser()
    if (folder / MANIFEST).is_file():
        folder = _kept_in(Store(folder), where or {})
    elif where:
        raise InputError(f"{model} is not a store, so --where has nothing to pick from")
    if not (folder / DESCRIPTION).is_file():
        lines = (
            None
            if texts is None and file is None
            else [each.fields[0] for each in _read(InputFormat(Generation()), texts, file, columns)]
        )
        shifting = (condition, 42 if seed is None else seed, parser or DEFAULT_PARSER, order_models, plugins or ())
        return _fill(os.fspath(model), lines, 5 if top is None else top, *shifting)
    if any(option is not None for option in (condition, top, seed)):
        raise InputError("a kept model has its own condition and seed; --condition, --seed and --top are for blanks")

    from oolong.inference.predictor import Predictor

    moved = {"parser": parser, "order_models": order_models, "plugins": plugins}
    kept = Predictor.open(folder, {name: value for name, value in moved.items() if value is not None})
    expected = InputFormat(kept.task_format.kind, kept.about["fields"], kept.about["columns"])
    return Predictions(kept.predict(_read(expected, texts, file, columns)))


def _kept_in(store: Store, where: Mapping[str, object]) -> Path:
    def matches(value: object, wanted: object) -> bool:
        try:
            return str(value) == str(wanted) or float(str(value)) == float(str(wanted))
        except ValueError:
            return False

    for column in where.keys() - set(_PICKING):
        raise unknown_name("column", column, _PICKING)
    kept = [row for row in read_results(store).rows if (store.folder(row["key"]) / "model" / DESCRIPTION).is_file()]
    if not kept:
        raise InputError(f"{store.root}: no model was kept; run the study with `finetune: {{keep_models: true}}`")
    found = [row for row in kept if all(matches(row[column], wanted) for column, wanted in where.items())]
    if len(keys := {row["key"] for row in found}) != 1:
        values = {column: list(dict.fromkeys(str(row[column]) for row in found or kept)) for column in _PICKING}
        choices = (f"{column}={'|'.join(own)}" for column, own in values.items() if len(own) > 1 or column in where)
        raise InputError(f"{store.root}: {len(keys)} kept models match; pick one with --where {' '.join(choices)}")
    return store.folder(keys.pop()) / "model"


def _read(
    expected: InputFormat, texts: str | Sequence[Text] | None, file: PathLike | None, columns: Sequence[Column]
) -> list[Example]:
    if file is None:
        examples = expected.from_texts(texts or [])
    else:
        with rereadable_path(file) as path:
            examples = expected.from_table(open_table_or_text(path, Layout(), list(columns)), columns)
    if not examples:
        raise InputError("there is no text to predict on; give some")
    return examples


def _fill(
    name: str,
    lines: list[str] | None,
    top: int,
    written: Any,
    seed: int,
    parser: str,
    order_models: PathLike | None,
    plugins: Sequence[PathLike],
) -> Predictions:
    base = Path.cwd()
    if top < 1:
        raise InputError(f"--top must be 1 or more, not {top}")
    condition = Condition.parse(written or ORIGINAL, Registry(map(Path, plugins)))
    condition, source = condition.located(SearchPaths(base, optional(order_models))), ModelSource(locate(name, base))
    if source.info.family != "encoder" or source.info.missing_lm_head or not source.info.has_lm_class:
        raise InputError(f"{name} is neither a model that a study kept nor a masked language model with its head")

    from oolong.inference.fill_mask import PROBES, fill_masks

    takes = {text: kind for kind, texts in PROBES.items() for text in texts} if lines is None else {}
    texts = [text for text in lines or takes if text]
    found = [fill_masks(source, texts, Condition(ORIGINAL), seed, top, None)]
    if condition.shifts:
        trees = find_parser(parser, base) if needs_parse(condition.text_shifts) else None
        found.append(fill_masks(source, texts, condition, seed, top, trees))
    rows = (row for pair in zip(*found, strict=True) for row in pair)
    return Predictions([row | ({"takes": takes[row["text"]]} if takes else {}) for row in rows])
