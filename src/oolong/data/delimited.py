"""CSV and TSV: finding the delimiter, the quoting and the header, and reading rows."""

import csv
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from oolong.common.errors import InputError
from oolong.common.options import Options
from oolong.data.text import MAX_LINE, detect_encoding, read_lines, suffix

SNIFFED_LINES = 200
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
csv.field_size_limit(MAX_LINE)

Records = Iterator[tuple[int, list[str]]]


class Layout(Options):
    """How a table is written. What is left out is worked out from the file."""

    delimiter: Literal[",", ";", "\t", "|"] | None = None
    quoting: bool | None = None
    header: bool | None = None


@dataclass(frozen=True)
class Delimited:
    path: Path
    encoding: str
    delimiter: str
    quoting: bool
    has_header: bool
    columns: list[str]
    first_line: int  # rows start here
    titles: list[str]  # lines above the header

    def records(self) -> Records:
        """Each row that is not empty, with its line number."""
        width = len(self.columns)
        lines = itertools.islice(read_lines(self.path, self.encoding), self.first_line - 1, None)
        try:
            for line, cells in _split(lines, self.delimiter, self.quoting, self.first_line):
                if len(cells) < width or any(cell.strip() for cell in cells[width:]):
                    raise InputError(
                        f"{self.path}, line {line}: {len(cells)} fields where {width} are expected; mend "
                        "the row, quote text that holds the delimiter, or set `delimiter` or `quoting`"
                    )
                if self.has_header and width > 1 and cells[0].strip() == self.columns[0]:
                    self._refuse_second_header(line, cells)
                yield line, cells[:width]
        except csv.Error as error:
            raise InputError(
                f"{self.path}, {error}; double any quote inside a quoted field, "
                "or set `quoting: false` if quotes are plain text"
            ) from None

    def _refuse_second_header(self, line: int, cells: list[str]) -> None:
        if [cell.strip() for cell in cells[: len(self.columns)]] == self.columns:
            raise InputError(f"{self.path}, line {line}: the header again, as when files are joined; delete this line")


def fold(name: str) -> str:
    """A name without the differences that people don't mean: case and stray spaces."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def open_delimited(path: Path, layout: Layout, wanted: Sequence[str] = ()) -> Delimited:
    """Work out the layout. `wanted` column names, if any, identify the header."""
    encoding = detect_encoding(path)
    sample = list(itertools.islice(read_lines(path, encoding), SNIFFED_LINES))
    declared = sample[0].strip()[4:] if sample and sample[0].lower().startswith("sep=") else ""
    if declared in (",", ";", "|"):  # Excel's own hint
        sample[0] = "\n"
    elif layout.delimiter is None:
        declared = ""
    usual = "\t,;|" if suffix(path) in (".tsv", ".tab", ".txt") else ",;\t|"
    readings = []
    for delimiter in layout.delimiter or declared or usual:
        for quoting in (True, False) if layout.quoting is None else (layout.quoting,):
            if rows := _lenient(sample, delimiter, quoting):
                header, fit = _find_header(rows, wanted, layout.header is not False)
                readings.append((fit, delimiter, rows, header))
    if not readings:
        raise InputError(f"{path}: the file has no rows")
    _, delimiter, rows, header = max(readings, key=lambda reading: reading[0])
    line, cells = rows[header]
    for number, row in rows[:header]:
        if _looks_like_data(row, [cells for _, cells in rows[header + 1 :]]):
            raise InputError(
                f"{path}, line {number}: a row comes before the header on line {line}; move that to the top"
            )
    has_header = layout.header
    if has_header is None:
        has_header = bool(wanted or header) or not _looks_like_data(cells, [row for _, row in rows[1:]])
    if has_header:
        columns = [cell.strip() for cell in cells]
        while len(columns) > 1 and not columns[-1] and not any(_at(row, len(columns) - 1) for _, row in rows):
            columns.pop()
    else:
        columns = [str(number) for number in range(len(cells))]
    if layout.quoting is None:
        quoting = delimiter != "\t" or _tsv_is_quoted(path, encoding, line, len(cells))
    else:
        quoting = layout.quoting
    first_line = line + "".join(cells).count("\n") + 1 if has_header else line
    titles = [" ".join(cells).strip() for _, cells in rows[:header]]
    return Delimited(path, encoding, delimiter, quoting, has_header, columns, first_line, titles)


def _looks_like_data(row: list[str], others: list[list[str]]) -> bool:
    """Whether a row has the others' shape, and shares a value or a column of numbers with them."""
    others = [other for other in others if len(other) == len(row) and list(map(fold, other)) != list(map(fold, row))]
    for i, cell in enumerate(row if len(row) > 1 and others else []):
        column = {fold(other[i]) for other in others}
        if cell.strip() and (fold(cell) in column or all(map(_NUMBER.fullmatch, [cell.strip(), *column]))):
            return True
    return False


def _at(cells: list[str], column: int) -> str:
    return cells[column].strip() if column < len(cells) else ""


def _split(lines: Iterable[str], delimiter: str, quoting: bool, line: int = 1) -> Records:
    mode: Literal[0, 3] = 0 if quoting else 3  # csv.QUOTE_MINIMAL, csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=delimiter, quoting=mode, strict=True, skipinitialspace=delimiter != "\t")
    first = line
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise csv.Error(f"line {line}: {error}") from None


def _lenient(lines: list[str], delimiter: str, quoting: bool) -> list[tuple[int, list[str]]]:
    rows: list[tuple[int, list[str]]] = []
    try:
        rows.extend(_split(lines, delimiter, quoting))
    except csv.Error:
        return rows
    return rows


def _find_header(
    rows: list[tuple[int, list[str]]], wanted: Sequence[str], has_header: bool
) -> tuple[int, tuple[bool, float]]:
    """The first row of the table proper, and how convincing this reading is."""
    width = Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]
    names = {fold(name) for name in wanted}
    named = [i for i, (_, cells) in enumerate(rows) if names and names <= set(map(fold, cells))]
    # A title, even one that a spreadsheet padded with delimiters, fills a single cell.
    full = [i for i, (_, cells) in enumerate(rows) if sum(map(bool, map(str.strip, cells))) >= min(width, 2)]
    wide = [i for i in full[:20] if len(rows[i][1]) == width]
    unnamed_index = len(rows[0][1]) == width == 2 and not rows[0][1][0]  # as pandas writes
    header = (named or wide or [0])[0] if has_header and (named or not unnamed_index) else 0
    regular = sum(len(cells) == len(rows[header][1]) for _, cells in rows[header:]) / len(rows)
    return header, (bool(named), regular * (1 if len(rows[header][1]) > 1 else 0.6))


def _tsv_is_quoted(path: Path, encoding: str, first_line: int, width: int) -> bool:
    """Spreadsheets quote TSV fields; GLUE and most scripts treat quotes as text."""

    def records(quoting: bool) -> Iterator[list[str]]:
        lines = itertools.islice(read_lines(path, encoding), first_line - 1, None)
        return (cells for _, cells in _split(lines, "\t", quoting))

    def rows_if_regular(quoting: bool) -> int | None:
        try:
            widths = Counter(len(cells) for cells in records(quoting))
        except csv.Error:
            return None
        return widths[width] if min(widths, default=0) >= width and max(widths) == width else None

    plain, quoted = rows_if_regular(False), rows_if_regular(True)
    if plain is None or plain != quoted:
        return plain is None and quoted is not None
    # A writer that quotes never leaves a quote in a bare field.
    return not any('"' in cell and cell[0] != '"' for cells in records(False) for cell in cells)
