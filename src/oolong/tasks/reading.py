"""Reading the text and label columns of a table. Each task kind says how a row's cells become an example."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from oolong.common.errors import InputError
from oolong.data.tables import Column, Row, Table, cell_reader
from oolong.data.words import Word
from oolong.tasks.split import Split

# From a row's text cells and its label cell to an example's text fields and its label.
RowParser = Callable[[list[Any], Any], tuple[tuple[str, ...], Any]]


class Record(NamedTuple):
    """An example as it was read from a file."""

    place: str  # the file and line, for error messages
    fields: tuple[str, ...]
    label: Any
    tree: list[Word] | None = None
    group: object = None  # `first` and `last` never separate consecutive records of one group, such as an article


@dataclass(frozen=True)
class SplitTable:
    """One open file of a split, with the columns that hold its text and its label."""

    table: Table
    split: Split
    text: tuple[Column, ...]
    label: Column

    @property
    def class_names(self) -> list[str]:
        """The names of numbered classes, if the file stores them, as the hub's Parquet files do."""
        return list(self.table.details.get("class_names", {}).get(self._name(self.label), []))

    def records(
        self, parse: RowParser, extra_columns: Sequence[Column] = (), group: Callable[[Row, Any], object] | None = None
    ) -> Iterator[Record]:
        """Parse each row. `extra_columns` follow the text cells, and `group` gets the row and its text fields."""
        table, only = self.table, self.split.only
        readers = [cell_reader(table, column) for column in (*self.text, *extra_columns)]
        read_label, text_names = cell_reader(table, self.label), [*map(self._name, self.text)]
        if self._name(self.label) in text_names:
            raise InputError(f"{table.path}: '{self._name(self.label)}' is both text and label; choose others")
        filtered = table.find(only[0]) if only else 0
        for row in (row for row in table.rows() if not only or row.cells[filtered] == only[1]):
            try:
                fields, label = parse([read(row) for read in readers], read_label(row))
            except InputError as error:
                raise InputError(f"{table.place(row)}: {error}") from None
            tree = row.tree if text_names == ["text"] else None
            yield Record(table.place(row), fields, label, tree, group and (group(row, fields),))

    def notes(self) -> Iterator[str]:
        """Report each guess about the layout that would go unnoticed if it were wrong."""
        for title in self.table.details.get("titles", []):
            yield f"has '{title:.60}' above its header, which is taken as a title"
        by_number = all(isinstance(column, int) for column in (*self.text, self.label))
        if by_number and self.table.details.get("header") and self.split.layout.header is None:
            first_row = " ".join(self.table.columns)
            yield f"begins with '{first_row:.60}', which is taken as a header; if not, set `header: false`"

    def _name(self, column: Column) -> Column:
        return column if "." in str(column) else self.table.columns[self.table.find(column)]


def line_of(place: str) -> str:
    """A record's place without the file's path. Notes are cached by content, so they serve every copy of a file."""
    return place.rpartition(", ")[2]
