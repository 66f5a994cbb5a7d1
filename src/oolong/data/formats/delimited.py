"""CSV and TSV files: detecting the delimiter and the quoting, and reading rows."""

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
from oolong.data.formats.header import (
    SNIFFED_LINES,
    Header,
    Layout,
    Sample,
    check_width,
    find_header,
    normalize_name,
    read_header,
)
from oolong.data.formats.text_files import MAX_LINE, file_encoding, format_suffix, read_lines

csv.field_size_limit(MAX_LINE)
_QUOTED_CELL = re.compile(r'"[^"]*+(?:""[^"]*+)*+"')
_WIDTH_REMEDY = "join a row that is broken over two lines, quote text with delimiters, or set `delimiter` or `quoting`"

Records = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class DelimitedFile:
    """A CSV or TSV file whose layout is known."""

    path: Path
    encoding: str
    delimiter: str
    quoting: bool
    header: Header
    backslashes: bool = False  # a quote inside a quoted field is escaped by a backslash, as R does, and not doubled

    def records(self) -> Records:
        """Yield the line number and cells of each non-empty row below the header."""
        header, width = self.header, len(self.header.columns)
        lines = itertools.islice(read_lines(self.path, self.encoding), header.line - 1, None)
        rows = _parse_rows(
            _double_quotes(lines) if self.backslashes else lines, self.delimiter, self.quoting, header.line
        )
        try:
            for line, cells in itertools.islice(rows, header.has_header, None):
                if len(cells) < width or any(cell.strip() for cell in cells[width:]):
                    cause = f"{len(cells)} fields where {width} are expected"
                    raise InputError(f"{self.path}, line {line}: {cause}; {_WIDTH_REMEDY}")
                header.reject_repeated_header(cells, f"{self.path}, line {line}")
                yield line, cells[:width]
        except csv.Error as error:
            remedy = "double any quote inside a quoted field, or set `quoting: false` if quotes are plain text"
            raise InputError(f"{self.path}, {error}; {remedy}") from None


def open_delimited(path: Path, layout: Layout, wanted: Sequence[str] = ()) -> DelimitedFile:
    """Detect whatever `layout` leaves unset. The `wanted` column names, if any, help to find the header."""
    encoding = file_encoding(path, layout.encoding)
    sample = list(itertools.islice(read_lines(path, encoding), SNIFFED_LINES))
    if file := _open_r_table(path, encoding, sample, layout, wanted):
        return file
    declared = re.fullmatch(r"(?i)sep=([,;|\t])\s*", sample[0]) if sample else None  # Excel's own hint
    if declared:
        sample[0] = "\n"
    delimiters = "\t,;|" if format_suffix(path) in (".tsv", ".tab", ".txt") else ",;\t|"
    # Score each way to parse the sample. In a tie, as for `good;3,5`, the comma is more likely part of a value.
    candidates = [
        ((find_header(rows, wanted, layout.header)[1], len(rows[-1][1]) > 1 and delimiter in ";\t"), delimiter, rows)
        for delimiter in layout.delimiter or (declared[1] if declared else delimiters)
        for quoting in ((True, False) if layout.quoting is None else (layout.quoting,))
        if (rows := _parse_until_error(sample, delimiter, quoting))
    ]
    if not candidates:
        raise InputError(f"{path}: the file has no rows")
    _, delimiter, rows = max(candidates, key=lambda candidate: candidate[0])
    header, quoting = read_header(path, rows, wanted, layout.header), layout.quoting
    if quoting is None:
        quoting = delimiter != "\t" or _tsv_is_quoted(path, encoding, header)
    return DelimitedFile(path, encoding, delimiter, quoting, header)


def _open_r_table(
    path: Path, encoding: str, sample: list[str], layout: Layout, wanted: Sequence[str]
) -> DelimitedFile | None:
    """Recognise the output of R's `write.table`: row names with no heading, or quoted names separated by spaces."""
    for delimiter in (layout.delimiter or "\t,; ") if sample and layout.header is not False else ():
        quoted = bool(re.fullmatch(f'"[^"]*+"(?:{re.escape(delimiter)}"[^"]*+")*+\n', sample[0]))
        if layout.quoting not in (None, quoted) or not (quoted or (delimiter != " " and delimiter in sample[0])):
            continue
        rows = _parse_until_error([*_double_quotes(sample)] if quoted else sample, delimiter, quoted)
        if len(rows) < 2 or (wanted and {*map(normalize_name, wanted)} <= {*map(normalize_name, rows[1][1])}):
            continue  # the first line is a title
        names, below = [name.strip() for name in rows[0][1]], [cells for _, cells in rows[1:]]
        firsts, widths = [cells[0] for cells in below], {*map(len, below)}
        if quoted:
            are_names = all(sample[line - 1].startswith('"') for line, _ in rows) and len(names) > 1
            are_names = are_names or all(map(str.isdecimal, firsts))
        elif delimiter == "\t":
            are_names = all(map(str.isdecimal, firsts))
        else:  # any other numbers may be the start of a text or of a decimal
            are_names = firsts == [*map(str, range(1, len(firsts) + 1))]
        is_wider = widths == {len(names) + 1} and any(cells[-1].strip() for cells in below)
        row_names = is_wider and are_names and len(set(firsts)) == len(firsts)
        if row_names or (delimiter == " " and len(names) > 1 and widths == {len(names)}):
            check_width(path, len(names))
            header = Header([""] * row_names + names, True, [], 1, row_names)
            return DelimitedFile(path, encoding, delimiter, quoted, header, backslashes=quoted)
    return None


def _double_quotes(lines: Iterable[str]) -> Iterator[str]:
    """Rewrite R's escaped quotes as those of CSV. R leaves other backslashes as they are, so `escapechar` won't do."""
    return (line.replace('\\"', '""') for line in lines)


def unquoted_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """Yield the lines of a format that has no quoting, removing any that a spreadsheet added when saving it as TSV."""

    def cells(line: str) -> list[str]:
        return line.removesuffix("\n").split("\t")

    def is_quoted() -> bool:
        lines = (line for line in read_lines(path, encoding) if '"' in line)
        with_quotes = (cell for line in lines for cell in cells(line) if '"' in cell)
        return all(_QUOTED_CELL.fullmatch(cell) and re.search('[",;]', cell[1:-1]) for cell in with_quotes)

    quoted = None
    for line in read_lines(path, encoding):
        if '"' in line and (quoted := is_quoted() if quoted is None else quoted):
            line = "\t".join(cell[1:-1].replace('""', '"') if '"' in cell else cell for cell in cells(line)) + "\n"
        yield line


def _parse_rows(lines: Iterable[str], delimiter: str, quoting: bool, line: int = 1) -> Records:
    """Yield the line number and cells of each non-empty row. `line` is the number of the first line."""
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


def _parse_until_error(lines: list[str], delimiter: str, quoting: bool) -> Sample:
    rows: Sample = []
    with contextlib.suppress(csv.Error):
        rows.extend(_parse_rows(lines, delimiter, quoting))
    return rows


def _tsv_is_quoted(path: Path, encoding: str, header: Header) -> bool:
    """Detect whether a TSV file quotes its fields. Spreadsheets do, but GLUE and most scripts treat quotes as text."""
    width = len(header.columns)

    def records(quoting: bool) -> Iterator[list[str]]:
        lines = itertools.islice(read_lines(path, encoding), header.line - 1, None)
        return (cells for _, cells in _parse_rows(lines, "\t", quoting))

    def count_if_rectangular(quoting: bool) -> int | None:
        try:
            widths = Counter(len(cells) if any(cells[width:]) else len(cells[:width]) for cells in records(quoting))
        except csv.Error:
            return None
        return widths[width] if widths.keys() == {width} else None

    if not any('"' in line for line in read_lines(path, encoding)):
        return False
    if header.has_header and all(map(_QUOTED_CELL.fullmatch, next(records(False)))):
        return True
    plain, quoted = count_if_rectangular(False), count_if_rectangular(True)
    if plain is None or plain != quoted:
        return plain is None and quoted is not None
    # A program that quotes fields never leaves a quote inside an unquoted field.
    return not any('"' in cell and cell[0] != '"' for cells in records(False) for cell in cells)
