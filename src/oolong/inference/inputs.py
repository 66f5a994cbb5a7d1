"""New, unlabelled text for a model to predict on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from oolong.common.errors import InputError
from oolong.data.examples import Example
from oolong.data.header import normalize_name
from oolong.data.tables import Column, Table, cell_reader
from oolong.data.words import Word
from oolong.inference.transform import text_columns
from oolong.tasks.kinds.base import TaskKind

Text = str | Sequence[str]  # a pair, such as a question and its passage; or for a tagger, the words


@dataclass(frozen=True)
class InputFormat:
    """What a model reads."""

    kind: TaskKind
    fields: int = 1
    columns: Sequence[Sequence[str]] = ()  # the names that they had in its task

    def from_texts(self, texts: str | Sequence[Text]) -> list[Example]:
        listed = [texts] if isinstance(texts, str) else texts
        cells = (
            [text] if isinstance(text, str) else [list(text)] if self.kind.head == "word" else text for text in listed
        )
        return [self._example(row, list(own), None) for row, own in enumerate(cells)]

    def from_table(self, table: Table, columns: Sequence[Column]) -> list[Example]:
        if table.format == "text" and self.fields == 2:
            return self.from_texts(
                [row.cells[0].split("\t") if row.cells[0].strip() else ("", "") for row in table.rows()]
            )
        wanted = columns or self._columns_in(table)
        readers, has_trees = [cell_reader(table, column) for column in wanted], list(wanted) in ([0], ["text"])
        rows = enumerate(table.rows())
        return [self._example(i, [read(row) for read in readers], row.tree if has_trees else None) for i, row in rows]

    def _columns_in(self, table: Table) -> Sequence[Column]:
        present = set(map(normalize_name, table.columns))
        for names in self.columns:
            if all(
                normalize_name(name) in present or normalize_name(name.partition(".")[0]) in present for name in names
            ):
                return names
        if self.fields == 2:  # their order in the file says nothing
            raise InputError(
                f"{table.path}: name the pair's two columns with --column, in the order of the model's task"
            )
        return [0] if table.format == "conll" else text_columns(table, ())

    def _example(self, row: int, cells: list[Any], tree: list[Word] | None) -> Example:
        if len(cells) != self.fields and self.kind.text_counts:
            remedy = "name them with --column, or split a line's two by a tab"
            raise InputError(f"text {row + 1} has {len(cells)} fields, and the model reads {self.fields}; {remedy}")
        return self.kind.unlabelled_example(row, cells, tree)
