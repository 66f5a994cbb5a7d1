"""CSV and TSV: finding the delimiter and the quoting, and reading rows."""

import contextlib
import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from oolong.common.errors import InputError
from oolong.data.header import SNIFFED_LINES, Header, Layout, Sample, find_header, read_header
from oolong.data.text import MAX_LINE, detect_encoding, format_suffix, read_lines

csv.field_size_limit(MAX_LINE)
_QUOTED_CELL = re.compile(r'"[^"]*+(?:""[^"]*+)*+"')

Records = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Delimited:
    path: Path
    encoding: str
    delimiter: str
    quoting: bool
    heading: Header

    def records(self) -> Records:
        """Each row that is not empty, with its line number."""
        heading, width = self.heading, len(self.heading.columns)
        lines = itertools.islice(read_lines(self.path, self.encoding), heading.line - 1, None)
        rows = _split(lines, self.delimiter, self.quoting, heading.line)
        try:
            for line, cells in itertools.islice(rows, heading.has_header, None):
                if len(cells) < width or any(cell.strip() for cell in cells[width:]):
                    raise InputError(
                        f"{self.path}, line {line}: {len(cells)} fields where {width} are expected; join a row "
                        "that is broken over two lines, quote text that holds the delimiter, or set `delimiter` "
                        "or `quoting`"
                    )
                heading.refuse_repeat(cells, f"{self.path}, line {line}")
                yield line, cells[:width]
        except csv.Error as error:
            raise InputError(
                f"{self.path}, {error}; double any quote inside a quoted field, "
                "or set `quoting: false` if quotes are plain text"
            ) from None


def open_delimited(path: Path, layout: Layout, wanted: Sequence[str] = ()) -> Delimited:
    """Work out the layout. `wanted` column names, if any, identify the header."""
    encoding = detect_encoding(path)
    sample = list(itertools.islice(read_lines(path, encoding), SNIFFED_LINES))
    declared = re.fullmatch(r"(?i)sep=([,;|\t])\s*", sample[0]) if sample else None  # Excel's own hint
    if declared:
        sample[0] = "\n"
    usual = "\t,;|" if format_suffix(path) in (".tsv", ".tab", ".txt") else ",;\t|"
    readings = [
        (find_header(rows, wanted, layout.header)[1], delimiter, rows)
        for delimiter in layout.delimiter or (declared[1] if declared else usual)
        for quoting in ((True, False) if layout.quoting is None else (layout.quoting,))
        if (rows := _lenient(sample, delimiter, quoting))
    ]
    if not readings:
        raise InputError(f"{path}: the file has no rows")
    # Where both fit, as in `good;3,5`, the comma is the likelier to be part of a value.
    _, delimiter, rows = max(readings, key=lambda each: (each[0], len(each[2][-1][1]) > 1 and each[1] in ";\t"))
    heading, quoting = read_header(path, rows, wanted, layout.header), layout.quoting
    if quoting is None:
        quoting = delimiter != "\t" or _tsv_is_quoted(path, encoding, heading)
    return Delimited(path, encoding, delimiter, quoting, heading)


def unquoted_lines(path: Path) -> Iterator[str]:
    """The lines of a format that has no quoting, less any that a spreadsheet added on saving it with tabs."""

    def cells(line: str) -> list[str]:
        return line.removesuffix("\n").split("\t")

    def is_quoted() -> bool:
        with_quotes = (cell for line in read_lines(path) if '"' in line for cell in cells(line) if '"' in cell)
        return all(_QUOTED_CELL.fullmatch(cell) and re.search('[",;]', cell[1:-1]) for cell in with_quotes)

    quoted = None
    for line in read_lines(path):
        if '"' in line and (quoted := is_quoted() if quoted is None else quoted):
            line = "\t".join(cell[1:-1].replace('""', '"') if '"' in cell else cell for cell in cells(line)) + "\n"
        yield line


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


def _lenient(lines: list[str], delimiter: str, quoting: bool) -> Sample:
    rows: Sample = []
    with contextlib.suppress(csv.Error):
        rows.extend(_split(lines, delimiter, quoting))
    return rows


def _tsv_is_quoted(path: Path, encoding: str, heading: Header) -> bool:
    """Spreadsheets quote TSV fields; GLUE and most scripts treat quotes as text."""
    width = len(heading.columns)

    def records(quoting: bool) -> Iterator[list[str]]:
        lines = itertools.islice(read_lines(path, encoding), heading.line - 1, None)
        return (cells for _, cells in _split(lines, "\t", quoting))

    def rows_if_regular(quoting: bool) -> int | None:
        try:
            widths = Counter(len(cells) if any(cells[width:]) else len(cells[:width]) for cells in records(quoting))
        except csv.Error:
            return None
        return widths[width] if widths.keys() == {width} else None

    if not any('"' in line for line in read_lines(path, encoding)):
        return False
    if heading.has_header and all(map(_QUOTED_CELL.fullmatch, next(records(False)))):
        return True
    plain, quoted = rows_if_regular(False), rows_if_regular(True)
    if plain is None or plain != quoted:
        return plain is None and quoted is not None
    # A writer that quotes never leaves a quote in a bare field.
    return not any('"' in cell and cell[0] != '"' for cells in records(False) for cell in cells)
