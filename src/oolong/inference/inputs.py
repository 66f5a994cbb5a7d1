"""Turns new, unlabelled text into examples that a model can predict on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from oolong.common.errors import InputError
from oolong.data.examples import Example
from oolong.data.formats.header import normalize_name
from oolong.data.formats.tables import Column, Table, cell_reader
from oolong.data.text.words import Word
from oolong.inference.transform import text_columns
from oolong.tasks.kinds.base import TaskKind

Text = str | Sequence[str]  # a sequence is a pair, such as a question and its passage, or a tagger's words


@dataclass(frozen=True)
class InputFormat:
    """The input that a model expects: its kind of task, and how many texts an example has."""

    kind: TaskKind
    fields: int = 1  # texts per example
    columns: Sequence[Sequence[str]] = ()  # the fields' column names in the model's task, as alternatives

    def from_texts(self, texts: str | Sequence[Text]) -> list[Example]:
        examples = []
        for row, text in enumerate([texts] if isinstance(texts, str) else texts):
            cell = text if isinstance(text, str) else list(text)
            is_pair = isinstance(cell, list) and not self.kind.has_given_words
            examples.append(self._example(row, list(cell) if is_pair else [cell], None))
        return examples

    def from_table(self, table: Table, columns: Sequence[Column]) -> list[Example]:
        """Read an example from each row. In a text file, a tab separates the two texts of a pair."""
        if table.format == "text" and self.fields == 2:
            lines = (row.cells[0] for row in table.rows())
            return self.from_texts([line.split("\t") if line.strip() else ("", "") for line in lines])
        columns = columns or self._default_columns(table)
        readers = [cell_reader(table, column) for column in columns]
        has_trees = list(columns) in ([0], ["text"])
        rows = enumerate(table.rows())
        return [self._example(i, [read(row) for read in readers], row.tree if has_trees else None) for i, row in rows]

    def _default_columns(self, table: Table) -> Sequence[Column]:
        """Return the task's own columns if the table has them, or else its standard text columns."""
        present = set(map(normalize_name, table.columns))
        for names in self.columns:
            # A name such as `translation.en` is a key inside the column `translation`.
            if all(present & {normalize_name(name), normalize_name(name.partition(".")[0])} for name in names):
                return names
        if self.fields == 2:  # the file's column order may differ from the task's
            raise InputError(f"{table.path}: name the pair's two columns with --column, in the task's order")
        return [0] if table.format == "conll" else text_columns(table, ())

    def _example(self, row: int, cells: list[Any], tree: list[Word] | None) -> Example:
        if not self.kind.accepts_text_count(len(cells), self.fields):
            remedy = "name them with --column, or separate a line's two texts with a tab"
            raise InputError(f"text {row + 1} has {len(cells)} fields, and the model reads {self.fields}; {remedy}")
        return self.kind.unlabelled_example(row, cells, tree)
