"""CSV and TSV files: detecting the delimiter and the quoting, and reading rows."""

import contextlib
import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from oolong.common.cache import disk_cached
from oolong.common.errors import InputError
from oolong.data.formats.header import SNIFFED_LINES, Grid, Header, Layout, Sample, find_header, has_names, read_header
from oolong.data.formats.text_files import MAX_LINE, file_encoding, format_suffix, read_lines, text_digest

csv.field_size_limit(MAX_LINE)
_QUOTED_CELL = re.compile(r'"[^"]*+(?:""[^"]*+)*+"')

Records = Iterator[tuple[int, list[str]]]


def open_delimited(path: Path, layout: Layout, wanted: Sequence[str] = ()) -> Grid:
    """Detect whatever `layout` leaves unset. The `wanted` column names, if any, help to find the header."""
    encoding = file_encoding(path, layout.encoding)
    sample = list(itertools.islice(read_lines(path, encoding), SNIFFED_LINES))
    if r_table := _find_r_table(sample, layout, wanted):
        header, delimiter, quoting = r_table
    else:
        delimiter, rows = _find_delimiter(path, sample, layout, wanted)
        header = read_header(path, rows, wanted, layout.header)
        if layout.quoting is None:
            key = ["quoted", text_digest(path, encoding), header]
            quoting = delimiter != "\t" or disk_cached(key, lambda: _tsv_is_quoted(path, encoding, header))
        else:
            quoting = layout.quoting

    def parsed() -> Records:
        lines = itertools.islice(read_lines(path, encoding), header.line - 1, None)
        try:
            yield from _parse_rows(
                _double_quotes(lines) if r_table and quoting else lines, delimiter, quoting, header.line
            )
        except csv.Error as error:
            remedy = "double any quote inside a quoted field, or set `quoting: false` if quotes are plain text"
            raise InputError(f"{path}, {error}; {remedy}") from None

    def records() -> Records:
        is_settled = layout.quoting is not None or not quoting
        for line, cells in parsed():
            if not is_settled and any("\n" in cell for cell in cells):
                key = ["stray quote", text_digest(path, encoding), header, delimiter]
                if stray := disk_cached(key, lambda: _find_stray_quote(parsed, delimiter, len(header.columns))):
                    raise InputError(
                        f"{path}, line {stray}: a quote joins several lines that each look like a row; set "
                        "`quoting: false` if quotes are plain text, or `quoting: true` if the lines are one text"
                    )
                is_settled = True
            yield line, cells

    detected = {"delimiter": delimiter, "quoting": quoting, "header": header.has_header, "encoding": encoding}
    return Grid(header, records, Layout.parse(detected))


def _find_stray_quote(records: Callable[[], Records], delimiter: str, width: int) -> int | None:
    """Return the line of a quoted cell that may be several rows, between two quotes that were meant as text.

    Each of its lines has as many cells as a row. A real text may too, by chance. So the lines must also resemble the
    other rows in some column, or the file must have no text of several lines that is clearly one.
    """
    suspects: dict[int, list[list[str]]] = {}
    has_clear_text = False
    for line, cells in records():
        rows = [text.split(delimiter) for text in delimiter.join(cells).split("\n") if text.strip()]
        if len(rows) > 1 and width > 1 and all(len(row) == width for row in rows):
            suspects[line] = rows
        elif len(rows) > 1:
            has_clear_text = True
    if not suspects:
        return None

    def kind_of(cell: str) -> str:
        return re.sub(r"\d+", "0", cell.strip().casefold())  # all numbers are alike

    wanted = {(i, kind_of(cell)) for rows in suspects.values() for row in rows for i, cell in enumerate(row)}
    known = wanted.intersection((i, kind_of(cell)) for _, cells in records() for i, cell in enumerate(cells))
    for line, rows in suspects.items():
        resembles = any(all((i, kind_of(row[i])) in known for row in rows) for i in range(width))
        if resembles or (len(rows) > 2 and not has_clear_text):
            return line
    return None


def _find_delimiter(path: Path, sample: list[str], layout: Layout, wanted: Sequence[str]) -> tuple[str, Sample]:
    """Return the delimiter with which a file's first lines make the best table, and that table's rows."""
    delimiters = "\t,;|" if format_suffix(path) in (".tsv", ".tab", ".txt") else ",;\t|"
    if sample and (declared := re.fullmatch(r"(?i)sep=([,;|\t])\s*", sample[0])):  # Excel's own hint
        delimiters = declared[1]
        sample = ["\n", *sample[1:]]

    def score(candidate: tuple[str, Sample]) -> tuple[bool, float, bool]:
        delimiter, rows = candidate
        found = find_header(rows, wanted, layout.header)
        # In a tie, as for `good;3,5`, the comma is more likely part of a value.
        return found.has_names, found.consistency, len(rows[-1][1]) > 1 and delimiter in ";\t"

    candidates = [
        (delimiter, rows)
        for delimiter in layout.delimiter or delimiters
        for quoting in ((True, False) if layout.quoting is None else (layout.quoting,))
        if (rows := _parse_until_error(sample, delimiter, quoting))
    ]
    if not candidates:
        raise InputError(f"{path}: the file has no rows")
    return max(candidates, key=score)


def _find_r_table(sample: list[str], layout: Layout, wanted: Sequence[str]) -> tuple[Header, str, bool] | None:
    """Recognise the output of R's `write.table`: row names with no heading, or quoted names separated by spaces.

    Return its header, its delimiter and whether it is quoted.
    """
    if not sample or layout.header is False:
        return None
    for delimiter in layout.delimiter or "\t,; ":
        quoted = bool(re.fullmatch(f'"[^"]*+"(?:{re.escape(delimiter)}"[^"]*+")*+\n', sample[0]))
        is_split = quoted or (delimiter != " " and delimiter in sample[0])
        if not is_split or layout.quoting not in (None, quoted):
            continue
        rows = _parse_until_error(_double_quotes(sample) if quoted else sample, delimiter, quoted)
        if len(rows) < 2 or has_names(rows[1][1], wanted):  # then the first line is a title
            continue
        names = [name.strip() for name in rows[0][1]]
        as_csv = _parse_until_error(sample, delimiter, quoting=True)
        if not quoted and len(as_csv) > 1 and all(len(cells) == len(names) for _, cells in as_csv):
            continue  # the extra delimiter of each row is inside quotes
        below = [cells for _, cells in rows[1:]]
        firsts = [cells[0] for cells in below]
        if quoted and len(names) > 1 and all(sample[line - 1].startswith('"') for line, _ in rows):
            are_names = True
        elif quoted or delimiter == "\t":
            are_names = all(map(str.isdecimal, firsts))
        else:  # any other numbers may be the start of a text or of a decimal
            are_names = firsts == [str(number) for number in range(1, len(firsts) + 1)]
        widths = set(map(len, below))
        is_wider = widths == {len(names) + 1} and any(cells[-1].strip() for cells in below)
        if is_wider and are_names and len(set(firsts)) == len(firsts):
            return Header(["", *names], has_header=True, titles=[], line=1, row_names=True), delimiter, quoted
        if delimiter == " " and len(names) > 1 and widths == {len(names)}:
            return Header(names, has_header=True, titles=[], line=1), delimiter, quoted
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

    quoted = None  # until the first quote, so that a file with none is read once
    for line in read_lines(path, encoding):
        if quoted is None and '"' in line:
            quoted = is_quoted()
        if quoted and '"' in line:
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


def _parse_until_error(lines: Iterable[str], delimiter: str, quoting: bool) -> Sample:
    rows: Sample = []
    with contextlib.suppress(csv.Error):
        rows.extend(_parse_rows(lines, delimiter, quoting))
    return rows


def _tsv_is_quoted(path: Path, encoding: str | None, header: Header) -> bool:
    """Detect whether a TSV file quotes its fields. Spreadsheets do, but GLUE and most scripts treat quotes as text."""
    width = len(header.columns)

    def records(quoting: bool) -> Iterator[list[str]]:
        lines = itertools.islice(read_lines(path, encoding), header.line - 1, None)
        return (cells for _, cells in _parse_rows(lines, "\t", quoting))

    def count_if_rectangular(quoting: bool) -> int | None:
        try:
            fits = Counter(len(cells) >= width and not any(cells[width:]) for cells in records(quoting))
        except csv.Error:
            return None
        return None if fits[False] else fits[True]

    if not any('"' in line for line in read_lines(path, encoding)):
        return False
    if header.has_header and all(map(_QUOTED_CELL.fullmatch, next(records(False)))):
        return True
    if (quoted := count_if_rectangular(True)) is None:
        return False
    if (plain := count_if_rectangular(False)) != quoted:
        return plain is None
    # A program that quotes fields never leaves a quote inside an unquoted field.
    return not any('"' in cell and cell[0] != '"' for cells in records(False) for cell in cells)
