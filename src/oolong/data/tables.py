"""One view of every file with rows and columns."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from oolong.common.errors import InputError, first_line, unknown
from oolong.data.conll import read_columns
from oolong.data.delimited import Layout, fold, open_delimited
from oolong.data.squad import COLUMNS as SQUAD_COLUMNS
from oolong.data.squad import is_squad, read_squad
from oolong.data.text import detect_encoding, existing, read_lines, suffix
from oolong.data.treebank import read_treebank
from oolong.data.words import Word

Column = str | int
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".conllu": "conllu",
    ".conll": "conll",
    ".iob": "conll",
    ".bio": "conll",
}
_COUNTED = {"parquet": "row", "squad": "question"}


class Row(NamedTuple):
    number: int  # the line, row or question, from 1
    cells: Sequence[Any]
    tree: list[Word] | None = None


@dataclass(frozen=True)
class Table:
    path: Path
    format: str
    columns: list[str]
    rows: Callable[[], Iterator[Row]]
    details: dict[str, Any] = field(default_factory=dict)  # what was worked out about the file
    count: int | None = None  # of rows, if it is known

    def count_rows(self) -> int:
        if self.count is not None:
            return self.count
        if self.format == "conllu":  # much quicker than parsing it
            return sum(line.startswith("1\t") for line in read_lines(self.path))
        return sum(1 for _ in self.rows())

    def place(self, row: Row) -> str:
        return f"{self.path}, {_COUNTED.get(self.format, 'line')} {row.number}"

    def find(self, column: Column) -> int:
        """The position of a column given by name, or by number from 0 (from -1 at the end)."""
        if isinstance(column, int):
            if not -len(self.columns) <= column < len(self.columns):
                raise InputError(f"{self.path}: no column {column}; it has {len(self.columns)}, from 0")
            return column % len(self.columns)
        matches = [i for i, name in enumerate(self.columns) if name == column]
        matches = matches or [i for i, name in enumerate(self.columns) if fold(name) == fold(column)]
        if not matches:
            raise InputError(f"{self.path}: {unknown('column', column, self.columns)}")
        if len(matches) > 1:
            raise InputError(f"{self.path}: columns {matches} are all named '{column}'; give one by number")
        return matches[0]


def cell_reader(table: Table, column: Column) -> Callable[[Row], Any]:
    """A column's cell, or with a name such as `translation.fr` a part of it."""
    name, dot, key = str(column).partition(".")
    if not dot or fold(str(column)) in map(fold, table.columns) or name not in table.columns:
        position = table.find(column)
        return lambda row: row.cells[position]
    whole = cell_reader(table, name)

    def part(row: Row) -> Any:
        if not isinstance(cell := whole(row), dict) or key not in cell:
            raise InputError(f"'{name}' has no part '{key}'; check the column's name")
        return cell[key]

    return part


def format_of(path: Path) -> str:
    return _FORMATS.get(suffix(path), "text")


def open_table(path: Path, layout: Layout | None = None, wanted: Sequence[Column] = ()) -> Table:
    """Open a table. A file of no known format is taken as delimited text."""
    match format_of(existing(path)):
        case "parquet":
            return _parquet(path)
        case "jsonl":
            return _squad(path) if is_squad(path) else _json_lines(path)
        case "conll":
            return open_columns(path)
        case "conllu":
            return _conllu(path)
    layout = layout or Layout()
    file = open_delimited(path, layout, [name for name in wanted if isinstance(name, str)])
    details = {"encoding": file.encoding, "delimiter": file.delimiter, "quoting": file.quoting}
    return Table(
        path,
        "tsv" if file.delimiter == "\t" else "csv",
        file.columns,
        lambda: (Row(line, cells) for line, cells in file.records()),
        details | {"header": file.has_header, "titles": file.titles},
    )


def open_text(path: Path) -> Table:
    """Plain text, as a table of one column with a row for every line."""
    encoding = detect_encoding(path)

    def rows() -> Iterator[Row]:
        for number, line in enumerate(read_lines(path, encoding), 1):
            yield Row(number, [line.removesuffix("\n")])

    return Table(path, "text", ["text"], rows, {"encoding": encoding})


def open_columns(path: Path) -> Table:
    """CoNLL columns: a row for each sentence, with a list in each cell."""
    if (first := next(read_columns(path), None)) is None:
        raise InputError(f"{path}: the file has no rows")
    names = [str(number) for number in range(len(first[1]))]
    return Table(path, "conll", names, lambda: (Row(*sentence) for sentence in read_columns(path)))


def _squad(path: Path) -> Table:
    rows = [Row(*question) for question in enumerate(read_squad(path), 1)]
    return Table(path, "squad", SQUAD_COLUMNS, lambda: iter(rows))


def _parquet(path: Path) -> Table:
    import pyarrow
    import pyarrow.parquet as pq

    def damaged(error: Exception) -> InputError:
        return InputError(f"{path}: not a whole Parquet file ({first_line(error)}); write it again")

    def rows() -> Iterator[Row]:
        number = 0
        try:
            with pq.ParquetFile(path) as file:
                for batch in file.iter_batches(4096):
                    for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                        number += 1
                        yield Row(number, cells)
        except (pyarrow.ArrowException, OSError) as error:
            raise damaged(error) from None

    try:
        schema = pq.read_schema(path)
    except (pyarrow.ArrowException, OSError) as error:
        raise damaged(error) from None
    # The datasets library stores class labels as numbers, and their names here.
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    kinds = {name: kind[0] if isinstance(kind, list) else kind.get("feature", kind) for name, kind in features.items()}
    names = {name: kind["names"] for name, kind in kinds.items() if "names" in kind}
    return Table(path, "parquet", schema.names, rows, {"class_names": names} if names else {})


def _json_lines(path: Path) -> Table:
    encoding = detect_encoding(path)

    def objects() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(read_lines(path, encoding), 1):
            if line.strip():
                try:
                    value = json.loads(line)
                except (ValueError, RecursionError) as error:
                    cause = getattr(error, "msg", "nested too deeply or too large")
                    raise InputError(f"{path}, line {number}: {cause}; write one JSON object a line") from None
                if not isinstance(value, dict):
                    raise InputError(f"{path}, line {number}: not an object; write one JSON object a line")
                if "\\ud" in line.lower() and _HALF_CHARACTER.search(json.dumps(value, ensure_ascii=False)):
                    raise InputError(
                        f"{path}, line {number}: half of an emoji or other character; remove its \\ud escape"
                    )
                yield number, value

    columns = list({key: None for _, value in objects() for key in value})
    if not columns:
        raise InputError(f"{path}: the file has no rows")

    def rows() -> Iterator[Row]:
        return (Row(number, [value.get(key) for key in columns]) for number, value in objects())

    return Table(path, "jsonl", columns, rows, {"encoding": encoding})


def _conllu(path: Path) -> Table:
    """A row for each sentence: its words as `text`, and its `# key = value` comments."""
    comments = (line[1:].partition("=") for line in read_lines(path) if line.startswith("#"))
    keys = [key for key in {key.strip(): None for key, equals, _ in comments if equals} if key != "text"]

    def rows() -> Iterator[Row]:
        for sentence in read_treebank(path):
            cells = [" ".join(sentence.words), *map(sentence.metadata.get, keys)]
            yield Row(sentence.line, cells, sentence.words)

    return Table(path, "conllu", ["text", *keys], rows)
