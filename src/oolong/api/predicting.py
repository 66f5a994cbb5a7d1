"""The public function that applies a model to new text."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from oolong.api.paths import PathLike, optional_path
from oolong.api.results.predictions import Predictions
from oolong.common.errors import InputError, unknown_name
from oolong.data.examples import Example
from oolong.data.formats.describe import open_table_or_text, rereadable_path
from oolong.data.formats.header import Layout
from oolong.data.formats.tables import Column
from oolong.data.parsing.parsers import DEFAULT_PARSER, find_parser
from oolong.inference.inputs import InputFormat, Text
from oolong.jobs.export import DESCRIPTION
from oolong.models.location import locate
from oolong.models.source import ModelSource
from oolong.report.results import COLUMNS, read_results
from oolong.shifts.base import SearchPaths
from oolong.shifts.condition import Condition, in_pieces, needs_parse
from oolong.shifts.registry import ORIGINAL, Registry
from oolong.store.folder import MANIFEST, Store
from oolong.tasks.kinds.generation import Generation

# The columns that identify a run.
_RUN_COLUMNS = [column for column in COLUMNS if column not in ("eval_set", "metric", "score", "stale")] + ["size"]
Texts = str | Sequence[Text] | None


def predict(
    model: PathLike,
    texts: Texts = None,
    *,
    file: PathLike | None = None,
    columns: Sequence[Column] = (),
    encoding: str | None = None,
    where: Mapping[str, object] | None = None,
    language: str | None = None,
    condition: Any = None,
    top: int | None = None,
    seed: int | None = None,
    parser: str | None = None,
    order_models: PathLike | None = None,
    plugins: Sequence[PathLike | Callable[..., Any]] | None = None,
) -> Predictions:
    """Apply a model that a study saved to new text, or fill in blanks with a masked language model.

    A study saves its fine-tuned models if it has `finetune: {keep_models: true}`. Such a model applies the shifts that
    it was trained under. A masked language model fills in each `[MASK]`, `<mask>` or `___`, first in the text as it is
    and then under `condition`.

    Args:
        model: A store, a saved model's folder, or a masked language model (a hub name or a folder).
        texts: A string, or a sequence of inputs. An input is a string, a pair of strings if the task has pairs, or a
            list of words for a tagger. With neither `texts` nor `file`, a masked language model uses 14 built-in
            sentences.
        file: Instead of `texts`: a text file, a table or a CoNLL-U file, or "-" for standard input. In a text file, a
            tab separates the two texts of a pair.
        columns: The text columns of a table, by name or by index from 0. The default is the columns of the model's
            task, or else those with standard names such as `text`.
        encoding: The encoding of `file`, such as "cp1250". The default is UTF-8.
        where: For a store: values of columns of results.csv that select one run, as in `{"seed": 42}`. `size` is
            an entry of `train_sizes`.
        language: For a model with `adapt: true`: which of its study's `languages` the text is in. The default is the
            model's own, or the one that all its training rows were in.
        condition: For a masked language model: the shifts to apply, written as in a study.
        top: For a masked language model: how many tokens to return for each blank. The default is 5.
        seed: For a masked language model: the seed of the shifts. The default is 42.
        parser: The dependency parser, for shifts that need trees. The default is the saved model's, or else "stanza".
        order_models: A folder of ordering models for `galactic` shifts, in addition to the built-in ones. A saved model
            uses its study's by default.
        plugins: Python files that define your own shifts. A saved model uses its study's by default.

    Returns:
        A `Predictions`, which prints as lines. Each of its `rows` is a dict with the input `text`, what the model
        `read` after the shifts, and the `prediction`.
        - A classifier adds each label's `probabilities`, and a tagger adds the `words`.
        - A masked language model gives a row for each text and `condition`. Its `prediction` has a list of [token,
          probability] pairs for each blank. For a built-in sentence, `takes` names the skill that it tests.

    Raises:
        InputError: If the model is of neither kind, `where` doesn't select exactly one saved model, an argument doesn't
            apply to this kind of model, the input is empty or doesn't suit the model, or a shift has changed since the
            model was trained.

    Examples:
        >>> rows = oolong.predict("runs/study", ["a fine film"], where={"condition": "reverse", "seed": 42}).rows
        >>> print(oolong.predict("distilbert/distilroberta-base", "Bees make [MASK].", condition="reverse", top=3))
    """
    if texts is not None and file is not None:
        raise InputError("give texts or a file, not both")
    folder = Path(model).expanduser()
    evaluation_text = None
    if (folder / MANIFEST).is_file():
        folder, evaluation_text = find_saved_model(Store(folder), where or {})
    elif where:
        raise InputError(f"{model} is not a store, so --where has nothing to pick from")
    if not (folder / DESCRIPTION).is_file():
        if language is not None:
            raise InputError("--language is for a model that a study trained with `adapt: true`; leave it out")
        lines = None
        if texts is not None or file is not None:
            examples = _read_input(InputFormat(Generation()), texts, file, columns, encoding)
            lines = [example.fields[0] for example in examples]
        if top is not None and top < 1:
            raise InputError(f"--top must be 1 or more, not {top}")
        parsed = Condition.parse(condition or ORIGINAL, Registry(plugins or ())).outside_study()
        if in_pieces(parsed.text_shifts):
            raise InputError("blanks can't be filled in text that is split into pieces; choose a shift over words")
        located = parsed.located(SearchPaths(Path.cwd(), optional_path(order_models)))
        return _fill(os.fspath(model), lines, located, top or 5, 42 if seed is None else seed, parser or DEFAULT_PARSER)
    if any(option is not None for option in (condition, top, seed)):
        raise InputError("a saved model has its own condition and seed; leave out --condition, --seed and --top")

    from oolong.inference.predictor import Predictor

    overrides = {"parser": parser, "order_models": order_models, "plugins": plugins}
    given = {name: value for name, value in overrides.items() if value is not None}
    predictor = Predictor.open(folder, given, evaluation_text)
    return Predictions(predictor.predict(_read_input(predictor.input_format, texts, file, columns, encoding), language))


def find_saved_model(store: Store, where: Mapping[str, object]) -> tuple[Path, str | None]:
    """Return the folder of the one saved model whose run matches `where`, and the key of any own evaluation text."""

    def matches(value: object, wanted: object) -> bool:
        try:
            return str(value) == str(wanted) or float(str(value)) == float(str(wanted))
        except ValueError:
            return False

    if unknown := where.keys() - set(_RUN_COLUMNS):
        raise unknown_name("column", min(unknown), _RUN_COLUMNS)
    saved = [row for row in read_results(store).rows if (store.folder(row["key"]) / "model" / DESCRIPTION).is_file()]
    if not saved:
        raise InputError(f"{store.root}: no model was kept; run the study with `finetune: {{keep_models: true}}`")
    matching = [row for row in saved if all(matches(row.get(column), wanted) for column, wanted in where.items())]
    if len(keys := {(row["key"], row.get("text")) for row in matching}) != 1:
        seen = {column: dict.fromkeys(str(row.get(column)) for row in matching or saved) for column in _RUN_COLUMNS}
        choices = (f"{name}={'|'.join(values)}" for name, values in seen.items() if len(values) > 1 or name in where)
        raise InputError(f"{store.root}: {len(keys)} kept models match; pick one with --where {' '.join(choices)}")
    key, text = keys.pop()
    return store.folder(key) / "model", text


def _read_input(
    expected: InputFormat, texts: Texts, file: PathLike | None, columns: Sequence[Column], encoding: str | None
) -> list[Example]:
    if file is None:
        examples = expected.from_texts(texts or [])
    else:
        with rereadable_path(file) as path:
            table = open_table_or_text(path, Layout.parse({"encoding": encoding}), list(columns))
            examples = expected.from_table(table, columns)
    if not examples:
        raise InputError("there is no text to predict on; give some")
    return examples


def _fill(name: str, lines: list[str] | None, condition: Condition, top: int, seed: int, parser: str) -> Predictions:
    """Fill in the blanks of `lines`, or of the built-in probes, both unshifted and under `condition`."""
    source = ModelSource(locate(name, Path.cwd()))
    if source.info.family != "encoder" or not source.info.has_lm_head:
        raise InputError(f"{name} is neither a model that a study kept nor a masked language model with its head")

    from oolong.inference.fill_mask import PROBES, fill_masks

    skill_of = {text: skill for skill, texts in PROBES.items() for text in texts} if lines is None else {}
    texts = [text for text in lines or skill_of if text]
    by_condition = [fill_masks(source, texts, Condition(ORIGINAL), seed, top, None)]
    if condition.shifts:
        tree_parser = find_parser(parser, Path.cwd()) if needs_parse(condition.text_shifts) else None
        by_condition.append(fill_masks(source, texts, condition, seed, top, tree_parser))
    rows = (row for same_text in zip(*by_condition, strict=True) for row in same_text)
    return Predictions([row | ({"takes": skill_of[row["text"]]} if skill_of else {}) for row in rows])
