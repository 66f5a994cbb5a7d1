"""The rows of delimited pairs. Their texts are full of commas and quotes, so the rules are stricter than a table's."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from oolong.common.errors import InputError
from oolong.data.formats.header import SNIFFED_LINES, Layout
from oolong.data.formats.pairs.base import PairFile, unescaped
from oolong.data.formats.tables import Row, Table, format_of, open_table
from oolong.data.formats.text_files import read_lines

BARS = "|||"  # between the sides, for fast_align and Moses
MAX_CELL_LINES = 100
_CELL = r'(?:"(?:[^"\t]|"")*+"|[^"\t\n]*+)'
_QUOTED_ROW = re.compile(rf"{_CELL}(?:\t{_CELL})*+\n?")
_QUOTED_CELL = re.compile(r'(?m)(?:^|(?<=[,;|\t])) ?"(?:[^"]|"")*+"(?=[,;|\t]|$)')


def find_delimiter(file: PairFile, is_dictionary: bool) -> str | None:
    """Return what separates the cells of half the lines or more, or None if the file has one column."""
    lines = list(itertools.islice(filter(str.strip, read_lines(file.path, file.layout.encoding)), SNIFFED_LINES))
    if not lines:
        raise InputError(f"{file.path}: the file has no text")
    if stated := file.layout.delimiter:
        return stated if sum(stated in line for line in lines) >= len(lines) / 2 else None
    if declared := re.fullmatch(r"(?i)sep=([,;|\t])\s*", lines[0]):  # Excel's own hint
        return declared[1]
    for delimiter in ("\t", BARS):
        if sum(delimiter in line.strip() for line in lines) >= len(lines) / 2:
            return delimiter

    # A mark with no space after it is a delimiter rather than punctuation, unless it is a decimal comma.
    tight = r"(?<!\d){0}(?! )|{0}(?![ \d])"
    after_first_word = r"^[^\s,;|]++ ?{0}"
    patterns = {"csv": [tight, "{0}"], "tsv": [tight], "text": []}[format_of(file.path)]
    if is_dictionary and format_of(file.path) != "csv":
        patterns = [after_first_word]
    rows = _QUOTED_CELL.sub("x", unescaped("".join(lines))).removesuffix("\n").split("\n")
    for pattern in patterns:
        counts = {mark: sum(bool(re.search(pattern.format(f"[{mark}]"), row)) for row in rows) for mark in ",;|"}
        best, *tied = (mark for mark, count in counts.items() if count == max(counts.values()))
        if counts[best] < len(rows) / 2:
            continue
        if tied:
            raise InputError(f"{file.path}: both '{best}' and '{tied[0]}' could separate its columns; set `delimiter`")
        return best
    return None


def open_rows(file: PairFile, delimiter: str) -> Table:
    """Open a file as rows of any width, among which are its titles and its header."""
    path = file.path
    encoding = file.layout.encoding
    if delimiter == BARS:

        def rows() -> Iterator[Row]:
            lines = enumerate(read_lines(path, encoding), 1)
            return (Row(number, line.split(BARS)) for number, line in lines if line.strip())

        return Table(path, "text", ["0", "1"], rows)
    quoting = file.layout.quoting
    if quoting is None:
        quoting = delimiter != "\t" or _quotes_enclose_cells(path, encoding)
    layout = Layout.parse({"delimiter": delimiter, "quoting": quoting, "header": False, "encoding": encoding})
    return open_table(path, layout, any_width=True)


def _quotes_enclose_cells(path: Path, encoding: str | None) -> bool:
    """Return whether every quote of a TSV file is where a spreadsheet would put one."""
    lines = read_lines(path, encoding)
    for row in lines:
        if '"' not in row:
            continue
        for _ in range(MAX_CELL_LINES):
            if row.count('"') % 2 == 0:
                break
            row += next(lines, "")
        if not _QUOTED_ROW.fullmatch(row):
            return False
    return True
