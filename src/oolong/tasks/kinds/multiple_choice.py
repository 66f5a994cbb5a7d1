"""Multiple choice: which of several texts follows a context. COPA, XCOPA and PIQA are read as they were published."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import regex

from oolong.common.errors import InputError, unknown_name
from oolong.data.examples import Example
from oolong.data.formats.tables import Row, Table, open_table
from oolong.data.formats.text_files import format_suffix, open_binary, read_lines, uncompressed_name
from oolong.data.text.words import Word
from oolong.models.heads.labels import ChoiceHead
from oolong.tasks.kinds.base import ShiftedSplit, TaskKind
from oolong.tasks.metrics.classification import ACCURACY
from oolong.tasks.reading.cells import as_text, parse_list
from oolong.tasks.reading.choices import Answer, label_style
from oolong.tasks.reading.rows import Record, SplitTable
from oolong.tasks.split import Split

COPA = ("premise", "question", "choice1", "choice2")
PIQA = ("goal", "sol1", "sol2")
# The words that join a COPA premise to a cause and to an effect, as lm-evaluation-harness has them.
CONNECTIVES = {
    "en": ("because", "therefore"),
    "et": ("sest", "seetõttu"),
    "ht": ("poukisa", "donk sa"),
    "id": ("karena", "maka"),
    "it": ("perché", "quindi"),
    "qu": ("imataq", "chaymi"),
    "sw": ("kwa sababu", "kwa hiyo"),
    "ta": ("காரணமாக", "எனவே"),
    "th": ("เพราะ", "ดังนั้น"),
    "tr": ("çünkü", "bu yüzden"),
    "vi": ("bởi vì", "vì vậy"),
    "zh": ("因为", "所以"),
}


class MultipleChoice(TaskKind):
    """An example's fields are its context and then its choices. Its label is the right one's position, from 0."""

    name = "multiple-choice"
    head = ChoiceHead()
    metrics = {"accuracy": ACCURACY}
    options = ("targets", "label_style")
    text_columns = ("context", "choices")
    text_counts = range(2, 100)
    text_help = "the context's column, and then each choice's, or one that lists them"
    by_likelihood = True
    same_draw = True
    stored_columns = {"label": "int64"}

    def completed(self, split: Split, language: str | None) -> Split:
        """Find PIQA's file of labels, and the language of XCOPA's, which is named as in test.sw.jsonl."""
        stem = uncompressed_name(split.paths[0]).stem
        labels = split.paths[0].with_name(f"{stem}-labels.lst")
        if not split.targets and labels.is_file():
            split = replace(split, targets=(labels,))
        named = stem.rpartition(".")[2]
        code = language or (named if named in CONNECTIVES else "en")
        return replace(split, aliases=dict(zip(("cause", "effect"), CONNECTIVES.get(code, ()), strict=False)))

    def open_table(self, split: Split, path: Path) -> SplitTable:
        label = "label" if split.label is None else split.label
        table = _copa_table(path) if format_suffix(path) == ".xml" else open_table(path, split.layout, split.text)
        if split.targets:
            table = _with_labels(table, split.targets[0], split.layout.encoding)
        published = next((columns for columns in (COPA, PIQA) if set(columns) <= set(table.columns)), None)
        return SplitTable(table, split, split.text or published or self.text_columns, -1 if split.targets else label)

    def parse_table(self, table: SplitTable) -> Iterator[Record]:
        def parse(cells: list[Any], label: object) -> tuple[tuple[str, ...], Answer | int]:
            context, *choices = _as_prompt(cells, table)
            # ARC names its choices, by letters in some rows and by numbers from 1 in others.
            names = [*map(str, cells[-1].get("label", ()))] if isinstance(cells[-1], dict) else []
            return (context, *choices), names.index(str(label)) if str(label) in names else Answer.of(label, choices)

        answers = ((each.place, each.label) for each in table.records(parse) if isinstance(each.label, Answer))
        counts_from_0 = table.text in (COPA, PIQA) or table.class_names
        style = label_style(answers, table.split.label_style, "from-0" if counts_from_0 else None)

        def parse_in_style(cells: list[Any], label: object) -> tuple[tuple[str, ...], int]:
            fields, answer = parse(cells, label)
            return fields, answer.position(style) if isinstance(answer, Answer) else answer

        return table.records(parse_in_style)

    def model_inputs(self, fields: Sequence[str]) -> Iterable[Sequence[str]]:
        return [(fields[0], choice) for choice in fields[1:]]

    def objective(self, split: ShiftedSplit, forward: Any, training: bool) -> Any:
        from oolong.training.objectives.likelihood import ChoiceClassification, TextLikelihood

        bounds = _entry_bounds(split)
        answers = np.array(self.gold(split), np.int64) if training else np.zeros(len(bounds) - 1, np.int64)
        if window := split.task_format.window:
            return TextLikelihood(split.tokens, split.tokenizer, forward, window, bounds[:-1] + answers)
        return ChoiceClassification(split.tokens, bounds, answers)

    def predict(self, split: ShiftedSplit, objective: Any, runner: Any) -> dict[str, Any]:
        scores = np.split(objective.predict(runner), _entry_bounds(split)[1:-1])
        if split.task_format.window:
            objective.ties = sum(int((own == own.max()).sum() > 1) for own in scores)
        return {"prediction": [int(own.argmax()) for own in scores], "logits": scores}

    def baselines(self, split: ShiftedSplit, train: ShiftedSplit) -> dict[str, Any]:
        gold = self.gold(split)
        return {"accuracy": np.full_like(gold, np.bincount(gold).argmax())}

    def display(self, value: int, labels: Sequence[str]) -> str:
        return f"choice {value + 1}"

    def accepts_text_count(self, count: int, in_training: int) -> bool:
        return count > 1

    def unlabelled_example(self, row: int, cells: list[Any], tree: list[Word] | None) -> Example:
        return Example(row, (as_text(cells[0]), *_choices(cells[1:])))


def _entry_bounds(split: ShiftedSplit) -> np.ndarray:
    return np.cumsum([0, *(len(fields) - 1 for fields in split.column("text"))])


def _as_prompt(cells: list[Any], table: SplitTable) -> list[str]:
    """Return a row's context and its choices. COPA and PIQA are worded as in lm-evaluation-harness."""
    if table.text == COPA:
        premise = as_text(cells[0])
        question = as_text(cells[1])
        choices = _choices(cells[2:])
        if not (connectives := table.split.aliases):
            raise InputError(f"COPA's prompts are known for {', '.join(CONNECTIVES)}; set `language` to one, or `text`")
        if question not in connectives:
            raise unknown_name("question", question, connectives)
        clause = regex.sub(r"\p{P}$", "", premise)
        return [f"{clause} {connectives[question]}", *(choice[:1].lower() + choice[1:] for choice in choices)]
    context = as_text(cells[0])
    is_piqa = table.text == PIQA and not table.split.text
    return [f"Question: {context}\nAnswer:" if is_piqa else context, *_choices(cells[1:])]


def _choices(cells: list[Any]) -> list[str]:
    """Read a choice from each cell, or all from one: a list, or ARC's mapping with the list under `text`."""
    listed = parse_list(cells[0].get("text") if isinstance(cells[0], dict) else cells[0], numbers=True)
    choices = [*map(as_text, listed if len(cells) == 1 and isinstance(listed, list) else cells)]
    if len(choices) < 2 or not all(choices):
        raise InputError("it needs two or more choices, and none may be empty; fill them in")
    return choices


def _with_labels(table: Table, path: Path, encoding: str | None) -> Table:
    """Add a last column, from a file that has a label on each line."""
    labels = [line.strip() for line in read_lines(path, encoding) if line.strip()]
    if len(labels) != (count := table.count_rows()):
        raise InputError(f"{path}: it has {len(labels):,} labels, and {table.path.name} has {count:,} rows")

    def rows() -> Iterator[Row]:
        return (row._replace(cells=[*row.cells, label]) for row, label in zip(table.rows(), labels, strict=True))

    return replace(table, columns=[*table.columns, path.name], rows=rows)


def _copa_table(path: Path) -> Table:
    """Read COPA's XML into XCOPA's columns. Its answers count from 1."""
    try:
        with open_binary(path) as file:
            items = ElementTree.parse(file).findall("item")
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: not COPA's XML ({error})") from None

    def cells(item: ElementTree.Element) -> list[object]:
        answer = {"1": 0, "2": 1}.get(item.get("most-plausible-alternative", ""))
        return [item.findtext("p"), item.get("asks-for"), item.findtext("a1"), item.findtext("a2"), answer]

    return Table(path, "json", [*COPA, "label"], lambda: (Row(i, cells(item)) for i, item in enumerate(items, 1)))
