"""Reading the text and label columns of a table. Each task kind says how a row's cells become an example."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from oolong.common.errors import InputError
from oolong.data.formats.tables import Column, Row, Table, cell_reader, cell_text
from oolong.data.text.words import Word
from oolong.tasks.reading.labels import Unlabelled
from oolong.tasks.reading.totals import mark_totals
from oolong.tasks.split import Split

SKIP_REMEDY = "To leave out such rows, set `skip_bad_rows: true`"


class Note(NamedTuple):
    """Something to report about a row. Validation counts the rows that have the same `text`."""

    text: str  # completes "rows of train that ..."
    detail: str = ""  # shown for the first such row


class Record(NamedTuple):
    """An example as it was read from a file."""

    fields: tuple[str, ...]
    label: Any
    notes: tuple[Note, ...] = ()
    spelling: str | None = None  # of a class name, as the file has it
    place: str = ""  # the file and line, for error messages
    tree: list[Word] | None = None
    group: object = None  # `first` and `last` never separate consecutive records of one group, such as an article
    error: InputError | None = None  # why the row can't be read

    @property
    def skipped(self) -> bool:
        """Whether the row is left out. Its notes say why."""
        return not self.fields

    def noting(self, *notes: Note) -> "Record":
        return self._replace(notes=(*self.notes, *notes))


# From a row's text cells and its label cell to a `Record`, or to just its fields and its label.
RowParser = Callable[[list[Any], Any], Record | tuple[tuple[str, ...], Any]]


def parse_row(place: str, parse: Callable[..., Any], *cells: Any) -> Record:
    """Make a record of what `parse` returns for the cells, or a `bad_row` if it raises an InputError."""
    try:
        return Record(*parse(*cells))._replace(place=place)
    except InputError as error:
        return bad_row(place, error)


def bad_row(place: str, error: InputError) -> Record:
    """Return a skipped record. `checked_records` decides whether it may be skipped."""
    note = Note("can't be read, and are left out", str(error).rpartition("; ")[0] or str(error))
    return Record((), None, (note,), place=place, error=error)


def checked_records(read: Callable[[], Iterable[Record]], split: Split) -> Iterator[Record]:
    """Yield the records of a file, and refuse a bad row unless the split skips those."""
    is_checked = False
    for record in read():
        if record.error and not is_checked:
            _refuse_misread_file(read())
            if not split.skip_bad_rows:
                raise InputError(f"{record.place}: {record.error}. {SKIP_REMEDY}")
            is_checked = True
        yield record


def _refuse_misread_file(records: Iterable[Record]) -> None:
    """If most labelled rows can't be read, then the others were probably read by chance."""
    first = None
    bad = 0
    good = 0
    for record in records:
        good += not record.skipped
        if record.error and not isinstance(record.error, Unlabelled):
            first = first or record
            bad += 1
    if first and bad > good:
        others = f". Most rows can't be read ({bad:,} of {bad + good:,}), so check the task's kind and columns"
        raise InputError(f"{first.place}: {first.error}{others if bad > 1 else ''}")


@dataclass(frozen=True)
class SplitTable:
    """One open file of a split, with the columns that hold its text and its label."""

    table: Table
    split: Split
    text: tuple[Column, ...]
    label: Column | None
    sentence: int | None = None  # the column of sentence ids, if each row is a word

    @property
    def class_names(self) -> list[str]:
        """The names of numbered classes, if the file stores them, as the hub's Parquet files do."""
        return self.table.class_names.get(str(self._name(self.label)), [])

    def records(
        self, parse: RowParser, extra_columns: Sequence[Column] = (), group: Callable[[Row, Any], object] | None = None
    ) -> Iterator[Record]:
        """Parse each row. `extra_columns` follow the text cells, and `group` gets the row and its text fields."""
        table = self.table
        readers = [cell_reader(table, column) for column in (*self.text, *extra_columns)]
        read_label = (lambda row: None) if self.label is None else cell_reader(table, self.label)
        text_names = [self._name(column) for column in self.text]
        if self._name(self.label) in text_names:
            raise InputError(f"{table.path}: '{self._name(self.label)}' is both text and label; choose others")

        def parse_cells(row: Row) -> Any:
            if row.error:
                raise InputError(row.error)
            return parse([read(row) for read in readers], read_label(row))

        current = None  # a skipped row stays in the group of the row above it
        for row, is_total in self._rows():
            record = self._total(row) if is_total else parse_row(table.place(row), parse_cells, row)
            if row.comment and not record.skipped:
                record = record.noting(Note("follow a line that is taken as a comment", row.comment))
            if group and not record.skipped:
                current = (group(row, record.fields),)
            yield record._replace(tree=row.tree if text_names == ["text"] else None, group=current)

    def notes(self) -> Iterator[str]:
        """Report each guess about the layout that would go unnoticed if it were wrong."""
        used = self.text if self.label is None else [*self.text, self.label]
        yield from self.table.notes(self.split.layout, used)
        if self.sentence is not None and self.split.sentence is None:
            yield f"has a word in each row, and its column '{self._name(self.sentence)}' is taken as `sentence`"

    def _rows(self) -> Iterator[tuple[Row, bool]]:
        """Yield each row that the split selects, and whether it looks like a total."""
        rows = self.table.rows()
        if only := self.split.only:
            column = self.table.find(only[0])
            rows = (row for row in rows if row.cells[column] == only[1])
        is_flat = self.table.format not in ("conll", "conllu", "squad", "text")
        if is_flat and self.label is not None and self.split.totals != "keep":
            with contextlib.suppress(InputError):  # a nested key is not a column
                return mark_totals(rows, [self.table.find(column) for column in self.text], self.table.find(self.label))
        return ((row, False) for row in rows)

    def _total(self, row: Row) -> Record:
        """Refuse a row that looks like a total or, under `totals: skip`, return a skipped record."""
        text = " ".join(filter(None, map(cell_text, row.cells)))
        if self.split.totals is None:
            remedy = (
                "set the task's `totals: keep` if it is an example, or `totals: skip` to leave it out with any below it"
            )
            raise InputError(f"{self.table.place(row)}: '{text:.100}' looks like a total of the rows above; {remedy}")
        return Record((), None, (Note("look like totals, and are left out", text),), place=self.table.place(row))

    def _name(self, column: Column | None) -> Column | None:
        return column if column is None or "." in str(column) else self.table.columns[self.table.find(column)]


def line_of(place: str) -> str:
    """A record's place without the file's path. Notes are cached by content, so they serve every copy of a file."""
    return place.rpartition(", ")[2]
