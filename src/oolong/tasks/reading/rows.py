"""Reading the text and label columns of a table. Each task kind says how a row's cells become an example."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from oolong.common.errors import InputError
from oolong.data.formats.tables import Column, Row, Table, cell_reader, is_missing
from oolong.data.text.words import Word
from oolong.tasks.reading.totals import Total, mark_totals
from oolong.tasks.split import Split

SKIP_REMEDY = "To leave out such rows, set `skip_bad_rows: true`"


class Note(NamedTuple):
    """Something to report about a row. Validation counts the rows that have the same `text`."""

    text: str  # completes "rows of train that ..."; if it is empty, nothing is reported
    detail: str = ""  # shown for the first such row
    revised: bool = False  # the first release may have read the row differently, so its results must not be reused


class Parsed(NamedTuple):
    """What a row's cells mean."""

    fields: tuple[str, ...]
    label: Any
    notes: tuple[Note, ...] = ()
    spelling: str | None = None  # of a class name, as the file has it


# From a row's text cells and its label cell to a `Parsed`, or to just its fields and its label.
RowParser = Callable[[list[Any], Any], Parsed | tuple[tuple[str, ...], Any]]


class Record(NamedTuple):
    """An example as it was read from a file."""

    place: str  # the file and line, for error messages
    fields: tuple[str, ...]
    label: Any
    notes: tuple[Note, ...] = ()
    spelling: str | None = None
    tree: list[Word] | None = None
    group: object = None  # `first` and `last` never separate consecutive records of one group, such as an article

    @property
    def skipped(self) -> bool:
        """Whether the row is left out. Its notes say why."""
        return not self.fields

    def noting(self, *notes: Note) -> "Record":
        return self._replace(notes=(*self.notes, *notes))


def parse_row(split: Split, place: str, parse: Callable[..., Any], *cells: Any) -> Record:
    """Make a record of what `parse` returns for the cells, or a `bad_row` if it raises an InputError."""
    try:
        return Record(place, *parse(*cells))
    except InputError as error:
        return bad_row(split, place, str(error))


def bad_row(split: Split, place: str, problem: str) -> Record:
    """Raise an InputError or, under `skip_bad_rows`, return a skipped record."""
    if not split.skip_bad_rows:
        raise InputError(f"{place}: {problem}. {SKIP_REMEDY}") from None
    return Record(place, (), None, (Note("can't be read, and are left out", problem.rpartition("; ")[0] or problem),))


@dataclass(frozen=True)
class SplitTable:
    """One open file of a split, with the columns that hold its text and its label."""

    table: Table
    split: Split
    text: tuple[Column, ...]
    label: Column | None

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
        read_label = (lambda row: None) if self.label is None else cell_reader(table, self.label)
        text_names = [*map(self._name, self.text)]
        if self._name(self.label) in text_names:
            raise InputError(f"{table.path}: '{self._name(self.label)}' is both text and label; choose others")
        filtered = table.find(only[0]) if only else 0

        def parse_cells(row: Row) -> Any:
            return parse([read(row) for read in readers], read_label(row))

        current = None  # a skipped row stays in the group of the row above it
        for row, total in self._rows():
            if only and row.cells[filtered] != only[1]:
                continue
            if total is Total.YES:
                note = Note("sum up the rows above them, and are left out", _summary(row), revised=True)
                record = Record(table.place(row), (), None, (note,))
            else:
                record = parse_row(self.split, table.place(row), parse_cells, row)
            if total is Total.PERHAPS and not record.skipped:
                record = record.noting(Note("are kept, but should be deleted if they are totals", _summary(row)))
            if group and not record.skipped:
                current = (group(row, record.fields),)
            yield record._replace(tree=row.tree if text_names == ["text"] else None, group=current)

    def notes(self) -> Iterator[str]:
        """Report each guess about the layout that would go unnoticed if it were wrong."""
        for title in self.table.details.get("titles", []):
            yield f"has '{title:.60}' above its header, which is taken as a title"
        yield from self.table.header_notes(self.split.layout)
        by_number = all(isinstance(column, int) for column in (*self.text, self.label) if column is not None)
        if by_number and self.table.details.get("header") and self.split.layout.header is None:
            first_row = " ".join(self.table.columns)
            yield f"begins with '{first_row:.60}', which is taken as a header; if not, set `header: false`"

    def _rows(self) -> Iterator[tuple[Row, Total]]:
        """Each row, and whether it is a total. Only a flat table can have one."""
        if self.table.format not in ("conll", "conllu", "squad") and self.label is not None:
            with contextlib.suppress(InputError):  # a nested key is not a column
                return mark_totals(self.table, [*map(self.table.find, self.text)], self.table.find(self.label))
        return ((row, Total.NO) for row in self.table.rows())

    def _name(self, column: Column | None) -> Column | None:
        return column if column is None or "." in str(column) else self.table.columns[self.table.find(column)]


def _summary(row: Row) -> str:
    return " ".join(filter(None, (str(cell).strip() for cell in row.cells if not is_missing(cell))))


def line_of(place: str) -> str:
    """A record's place without the file's path. Notes are cached by content, so they serve every copy of a file."""
    return place.rpartition(", ")[2]
