"""`Table`: one interface to every file format that has rows and columns. Start with `open_table`."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from oolong.common.errors import InputError, unknown_name
from oolong.data.formats.conll import read_sentences
from oolong.data.formats.delimited import open_delimited, unquoted_lines
from oolong.data.formats.header import Layout, normalize_name
from oolong.data.formats.json_rows import Object, read_document, read_json_lines, squad_questions
from oolong.data.formats.sheets import check_cells, open_sheet
from oolong.data.formats.text_files import file_encoding, format_suffix, read_lines, require_file, text_digest
from oolong.data.formats.treebank import read_treebank
from oolong.data.text.words import Word

Column = str | int
MAX_COLUMNS = 16_384  # as in a spreadsheet
_FORMATS = ("csv", "tsv", "xlsx", "jsonl", "parquet", "conllu", "conll")  # each is also a file extension
_OTHER_EXTENSIONS = {"tab": "tsv", "xlsm": "xlsx", "ndjson": "jsonl", "json": "jsonl", "iob": "conll", "bio": "conll"}
_ROW_UNITS = {"parquet": "row", "xlsx": "row", "json": "row", "squad": "question"}
_WIDTH_REMEDY = "join a row that is broken over two lines, quote text with delimiters, or set `delimiter` or `quoting`"


class Row(NamedTuple):
    number: int  # the number of its line, row or question, from 1
    cells: Sequence[Any]
    tree: list[Word] | None = None
    comment: str = ""  # a line above it that is taken as a comment, though it might be data
    error: str = ""  # why it can't be read; only tables opened for a task, which may skip such rows, have any


@dataclass(frozen=True)
class Table:
    """A file's columns and rows. Each call of `rows()` iterates from the start."""

    path: Path
    format: str
    columns: list[str]
    rows: Callable[[], Iterator[Row]]
    layout: Layout = field(default_factory=Layout)  # with all that was detected
    titles: Sequence[str] = ()  # the lines above the header
    row_names: bool = False  # the header has no cell for the first column
    class_names: Mapping[str, list[str]] = field(default_factory=dict)  # by column, if the file stores numbers for them
    count: int | None = None  # the number of rows, if it is known

    def __post_init__(self) -> None:
        if not self.columns:
            raise InputError(f"{self.path}: the file has no rows")
        if len(self.columns) > MAX_COLUMNS:
            raise InputError(f"{self.path}: over {MAX_COLUMNS:,} columns; keep only those that are needed")

    def count_rows(self) -> int:
        if self.count is not None:
            return self.count
        if self.format == "conllu":  # much quicker than parsing it
            return sum(line.startswith("1\t") for line in read_lines(self.path, self.layout.encoding))
        return sum(1 for _ in self.rows())

    def notes(self, given: Layout, used: Sequence[Column]) -> Iterator[str]:
        """Report each guess about the layout that would go unnoticed if it were wrong. It follows the file's name."""
        for title in self.titles:
            yield f"has '{title:.60}' above its header, which is taken as a title"
        if self.row_names:
            yield "has one heading fewer than it has columns, so its first column is taken as row names"
        if given.header is None and self.layout.header is False:
            first_row = " ".join(map(str, next(self.rows()).cells))
            yield f"begins with '{first_row:.60}', which is taken as data; if it is a header, set `header: true`"
        elif given.header is None and self.layout.header and used and all(isinstance(each, int) for each in used):
            first_row = " ".join(self.columns)
            yield f"begins with '{first_row:.60}', which is taken as a header; if not, set `header: false`"

    def place(self, row: Row) -> str:
        """Return a row's location, for error messages."""
        return f"{self.path}, {_ROW_UNITS.get(self.format, 'line')} {row.number}"

    def find(self, column: Column) -> int:
        """Return the index of a column given by name or by number. Negative numbers count from the end."""
        names = self.columns
        if isinstance(column, int):
            if column not in range(-len(names), len(names)):
                raise InputError(f"{self.path}: no column {column}; it has {len(names)}, numbered from 0")
            return column % len(names)
        exact = [i for i, name in enumerate(names) if name == column]
        matches = exact or [i for i, name in enumerate(names) if normalize_name(name) == normalize_name(column)]
        if not matches:
            raise InputError(f"{self.path}: {unknown_name('column', column, names)}")
        if len(matches) > 1:
            raise InputError(f"{self.path}: columns {matches} are all named '{column}'; give one by number")
        return matches[0]


def cell_reader(table: Table, column: Column) -> Callable[[Row], Any]:
    """Return a function that reads a column from a row. A dotted name such as `translation.fr` reads a nested key."""
    name, dot, key = str(column).rpartition(".")
    names = {*map(normalize_name, table.columns)}
    has_parent = dot and (normalize_name(name) in names or normalize_name(name.partition(".")[0]) in names)
    if not has_parent or normalize_name(str(column)) in names:
        position = table.find(column)
        return lambda row: row.cells[position]
    read_parent = cell_reader(table, name)

    def read_key(row: Row) -> Any:
        cell = read_parent(row)
        if not isinstance(cell, dict) or key not in cell:
            raise InputError(f"'{name}' has no key '{key}'; check the column's name")
        return cell[key]

    return read_key


def is_missing(cell: object) -> bool:
    """Return whether a cell is None or NaN, which is how JSON and pandas mark a missing value."""
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def cell_text(cell: object) -> str:
    return "" if is_missing(cell) else str(cell).strip()


def format_of(path: Path) -> str:
    """Return the format that a file's extension implies, or "text" for an unknown extension."""
    extension = format_suffix(path).removeprefix(".")
    return extension if extension in _FORMATS else _OTHER_EXTENSIONS.get(extension, "text")


def file_keys(paths: Iterable[Path], encoding: str | None) -> list[tuple[str, ...]]:
    """Return what identifies each file in a job key: its content, its encoding and its format."""
    return [(text_digest(path, encoding), format_of(path)) for path in paths]


def open_table(path: Path, layout: Layout, wanted: Sequence[Column] = (), *, any_width: bool = False) -> Table:
    """Open a file as a table. A file with an unknown extension is read as delimited text.

    `wanted` lists the columns that the caller needs, which helps to find the header and the sheet. A row that is not
    as wide as the table is refused, unless `any_width` is set.
    """
    kind = format_of(require_file(path))
    if layout.sheet is not None and kind != "xlsx":
        raise InputError(f"{path}: only an .xlsx file has sheets; leave out `sheet`")
    match kind:
        case "parquet":
            return _open_parquet(path)
        case "jsonl":
            return _open_json(path, file_encoding(path, layout.encoding))
        case "conll":
            return open_conll(path, layout)
        case "conllu":
            return _open_conllu(path, file_encoding(path, layout.encoding))
    return _open_grid(path, layout, wanted, any_width)


def _open_grid(path: Path, layout: Layout, wanted: Sequence[Column], any_width: bool) -> Table:
    """Open a sheet or delimited text."""
    names = [name for name in wanted if isinstance(name, str)]
    if (kind := format_of(path)) == "xlsx":
        header, records, detected = open_sheet(path, layout, names)
    else:
        header, records, detected = open_delimited(path, layout, names)
        kind = "tsv" if detected.delimiter == "\t" else "csv"

    def rows() -> Iterator[Row]:
        width = len(header.columns)
        used = [table.find(column) for column in wanted] if kind == "xlsx" else []
        for number, cells in itertools.islice(records(), 1 if header.has_header else 0, None):
            row = Row(number, cells if any_width else cells[:width])
            if not any_width and (len(cells) < width or any(map(cell_text, cells[width:]))):
                remedy = "name the extra column, or clear it" if kind == "xlsx" else _WIDTH_REMEDY
                raise InputError(f"{table.place(row)}: {len(cells)} fields where {width} are expected; {remedy}")
            if header.is_repeated_by(cells):
                cause = "the header again, as happens when files are concatenated"
                raise InputError(f"{table.place(row)}: {cause}; delete this row")
            if kind == "xlsx":
                check_cells(cells, used, table.place(row))
            yield row

    table = Table(path, kind, header.columns, rows, detected, header.titles, header.row_names)
    return table


def open_text(path: Path, encoding: str | None = None) -> Table:
    """Open plain text as a table with one column, `text`, and a row for every line."""

    def rows() -> Iterator[Row]:
        for number, line in enumerate(read_lines(path, encoding), 1):
            yield Row(number, [line.removesuffix("\n")])

    return Table(path, "text", ["text"], rows, Layout(encoding=file_encoding(path, encoding)))


def open_conll(path: Path, layout: Layout, *, keep_errors: bool = False) -> Table:
    """Open a CoNLL file as a table with a row for each sentence, in which each cell has one entry per word."""
    encoding = file_encoding(path, layout.encoding)

    def rows() -> Iterator[Row]:
        for line, columns, comment, error in read_sentences(path, layout.header, encoding):
            if error and not keep_errors:
                raise InputError(f"{path}, line {line}: {error}")
            yield Row(line, columns, comment=comment, error=error)

    width = next((len(row.cells) for row in rows() if not row.error), 2)
    return Table(path, "conll", [*map(str, range(width))], rows, Layout(encoding=encoding))


def _open_parquet(path: Path) -> Table:
    from oolong.data.formats import parquet

    columns, names = parquet.read_schema(path)
    return Table(
        path, "parquet", columns, lambda: map(Row, itertools.count(1), parquet.read_rows(path)), class_names=names
    )


def _open_json(path: Path, encoding: str) -> Table:
    document = read_document(path, encoding)
    kind = "jsonl" if document is None else "json"
    if document and "paragraphs" in document[0]:
        kind = "squad"

    def objects() -> Iterable[tuple[int, Object]]:
        if document is None:
            return read_json_lines(path, encoding)
        return enumerate(squad_questions(path, document) if kind == "squad" else document, 1)

    def rows() -> Iterator[Row]:
        return (Row(number, [*map(value.get, columns)]) for number, value in objects())

    columns = list(dict.fromkeys(key for _, value in objects() for key in value))
    return Table(path, kind, columns, rows, Layout(encoding=encoding))


def _open_conllu(path: Path, encoding: str) -> Table:
    """Open a treebank with a row for each sentence: its words as `text`, and its `# key = value` comments."""
    comments = (line[1:].partition("=") for line in unquoted_lines(path, encoding) if line.startswith("#"))
    keys = dict.fromkeys(key.strip() for key, equals, _ in comments if equals and key.strip() != "text")

    def rows() -> Iterator[Row]:
        for sentence in read_treebank(path, encoding):
            cells = [" ".join(sentence.words), *map(sentence.metadata.get, keys)]
            yield Row(sentence.line, cells, sentence.words)

    return Table(path, "conllu", ["text", *keys], rows, Layout(encoding=encoding))
