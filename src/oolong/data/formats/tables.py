"""`Table`: one interface to every file format that has rows and columns. Start with `open_table`."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from oolong.common.errors import InputError, unknown_name
from oolong.data.formats.conll import read_columns
from oolong.data.formats.delimited import open_delimited, unquoted_lines
from oolong.data.formats.header import Layout, check_width, normalize_name
from oolong.data.formats.json_rows import Object, read_document, read_json_lines, squad_questions
from oolong.data.formats.sheets import open_sheet
from oolong.data.formats.text_files import file_encoding, format_suffix, read_lines, require_file, text_digest
from oolong.data.formats.treebank import read_treebank
from oolong.data.text.words import Word

Column = str | int
_FORMATS = ("csv", "tsv", "xlsx", "jsonl", "parquet", "conllu", "conll")  # each is also a file extension
_OTHER_EXTENSIONS = {"tab": "tsv", "xlsm": "xlsx", "ndjson": "jsonl", "json": "jsonl", "iob": "conll", "bio": "conll"}
_ROW_UNITS = {"parquet": "row", "xlsx": "row", "json": "row", "squad": "question"}


class Row(NamedTuple):
    number: int  # the number of its line, row or question, from 1
    cells: Sequence[Any]
    tree: list[Word] | None = None


@dataclass(frozen=True)
class Table:
    """A file's columns and rows. Each call of `rows()` iterates from the start."""

    path: Path
    format: str
    columns: list[str]
    rows: Callable[[], Iterator[Row]]
    details: dict[str, Any] = field(default_factory=dict)  # what was detected, such as the encoding and the delimiter
    count: int | None = None  # the number of rows, if it is known

    def count_rows(self) -> int:
        if self.count is not None:
            return self.count
        if self.format == "conllu":  # much quicker than parsing it
            return sum(line.startswith("1\t") for line in read_lines(self.path, self.details.get("encoding")))
        return sum(1 for _ in self.rows())

    def header_notes(self, layout: Layout) -> Iterator[str]:
        """Report a header that was taken to be absent or too short. Each note follows the file's name."""
        if self.details.get("row_names"):
            yield "has one heading fewer than it has columns, so its first column is taken as row names"
        if self.details.get("header") is False and layout.header is None and (row := next(self.rows(), None)):
            first_row = " ".join(map(str, row.cells))
            yield f"begins with '{first_row:.60}', which is taken as data; if it is a header, set `header: true`"

    def place(self, row: Row) -> str:
        """Return a row's location, for error messages."""
        return f"{self.path}, {_ROW_UNITS.get(self.format, 'line')} {row.number}"

    def find(self, column: Column) -> int:
        """Return the index of a column given by name or by number. Negative numbers count from the end."""
        if isinstance(column, int):
            if not -len(self.columns) <= column < len(self.columns):
                raise InputError(f"{self.path}: no column {column}; it has {len(self.columns)}, numbered from 0")
            return column % len(self.columns)
        exact = [i for i, name in enumerate(self.columns) if name == column]
        matches = exact or [i for i, name in enumerate(self.columns) if normalize_name(name) == normalize_name(column)]
        if not matches:
            raise InputError(f"{self.path}: {unknown_name('column', column, self.columns)}")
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
        if not isinstance(cell := read_parent(row), dict) or key not in cell:
            raise InputError(f"'{name}' has no key '{key}'; check the column's name")
        return cell[key]

    return read_key


def is_missing(cell: object) -> bool:
    """Return whether a cell is None or NaN, which is how JSON and pandas mark a missing value."""
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def format_of(path: Path) -> str:
    """Return the format that a file's extension implies, or "text" for an unknown extension."""
    extension = format_suffix(path).removeprefix(".")
    return extension if extension in _FORMATS else _OTHER_EXTENSIONS.get(extension, "text")


def file_keys(paths: Iterable[Path], encoding: str | None) -> list[tuple[str, ...]]:
    """Return what identifies each file in a job key: its content, its encoding and its format."""
    return [(text_digest(path, encoding), format_of(path)) for path in paths]


def open_table(path: Path, layout: Layout | None = None, wanted: Sequence[Column] = ()) -> Table:
    """Open a file as a table. A file with an unknown extension is read as delimited text.

    `wanted` lists the columns that the caller needs, which helps to find the header and the sheet.
    """
    layout, names = layout or Layout(), [name for name in wanted if isinstance(name, str)]
    kind = format_of(require_file(path))
    if layout.sheet is not None and kind != "xlsx":
        raise InputError(f"{path}: only an .xlsx file has sheets; leave out `sheet`")
    match kind:
        case "parquet":
            return _open_parquet(path)
        case "jsonl":
            return _open_json(path, layout.encoding)
        case "conll":
            return open_columns(path, layout.header, layout.encoding)
        case "conllu":
            return _open_conllu(path, layout.encoding)
        case "xlsx":
            return _open_xlsx(path, layout, wanted)
    file = open_delimited(path, layout, names)
    details = {"encoding": file.encoding, "delimiter": file.delimiter, "quoting": file.quoting}
    kind = "tsv" if file.delimiter == "\t" else "csv"
    header = {"header": file.header.has_header, "titles": file.header.titles}
    header |= {"row_names": True} if file.header.row_names else {}
    return Table(path, kind, file.header.columns, lambda: itertools.starmap(Row, file.records()), details | header)


def open_text(path: Path, encoding: str | None = None) -> Table:
    """Open plain text as a table with one column, `text`, and a row for every line."""
    encoding = file_encoding(path, encoding)

    def rows() -> Iterator[Row]:
        for number, line in enumerate(read_lines(path, encoding), 1):
            yield Row(number, [line.removesuffix("\n")])

    return Table(path, "text", ["text"], rows, {"encoding": encoding})


def open_columns(path: Path, header: bool | None = None, encoding: str | None = None) -> Table:
    """Open a CoNLL file as a table with a row for each sentence, in which each cell has one entry per word."""
    encoding = file_encoding(path, encoding)

    def rows() -> Iterator[Row]:
        return (Row(*sentence) for sentence in read_columns(path, header, encoding))

    if (first := next(rows(), None)) is None:
        raise InputError(f"{path}: the file has no rows")
    names = [str(number) for number in range(len(first.cells))]
    return Table(path, "conll", names, rows, {"encoding": encoding})


def _open_xlsx(path: Path, layout: Layout, wanted: Sequence[Column]) -> Table:
    sheet = open_sheet(path, layout, [name for name in wanted if isinstance(name, str)])
    details = {"sheet": sheet.name, "header": sheet.header.has_header, "titles": sheet.header.titles}
    table = Table(path, "xlsx", sheet.header.columns, lambda: iter(()), details)
    used = [*map(table.find, wanted)]
    return replace(table, rows=lambda: itertools.starmap(Row, sheet.records(used)))


def _open_parquet(path: Path) -> Table:
    from oolong.data.formats import parquet

    columns, names = parquet.read_schema(path)
    details = {"class_names": names} if names else {}
    return Table(path, "parquet", columns, lambda: map(Row, itertools.count(1), parquet.read_rows(path)), details)


def _open_json(path: Path, encoding: str | None) -> Table:
    encoding = file_encoding(path, encoding)
    document = read_document(path, encoding)
    kind = "jsonl" if document is None else "squad" if document and "paragraphs" in document[0] else "json"

    def objects() -> Iterable[tuple[int, Object]]:
        if document is None:
            return read_json_lines(path, encoding)
        return enumerate(squad_questions(path, document) if kind == "squad" else document, 1)

    def rows() -> Iterator[Row]:
        return (Row(number, [*map(value.get, columns)]) for number, value in objects())

    if not (columns := _unique_columns(path, (key for _, value in objects() for key in value))):
        raise InputError(f"{path}: the file has no rows")
    return Table(path, kind, columns, rows, {"encoding": encoding})


def _unique_columns(path: Path, names: Iterable[str]) -> list[str]:
    """Return the distinct names in order, stopping with an error as soon as there are too many."""
    columns: dict[str, None] = {}
    for name in (name for name in names if name not in columns):
        columns[name] = None
        check_width(path, len(columns))
    return list(columns)


def _open_conllu(path: Path, encoding: str | None) -> Table:
    """Open a treebank with a row for each sentence: its words as `text`, and its `# key = value` comments."""
    encoding = file_encoding(path, encoding)
    comments = (line[1:].partition("=") for line in unquoted_lines(path, encoding) if line.startswith("#"))
    keys = _unique_columns(path, (key.strip() for key, equals, _ in comments if equals and key.strip() != "text"))

    def rows() -> Iterator[Row]:
        for sentence in read_treebank(path, encoding):
            cells = [" ".join(sentence.words), *map(sentence.metadata.get, keys)]
            yield Row(sentence.line, cells, sentence.words)

    return Table(path, "conllu", ["text", *keys], rows, {"encoding": encoding})
