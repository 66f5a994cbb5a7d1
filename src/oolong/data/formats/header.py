"""Finding where a table starts: any title lines, the header, and the first row of data."""

import re
import statistics
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from oolong.common.errors import InputError
from oolong.common.options import Options
from oolong.data.formats.text_files import Encoding

SNIFFED_LINES = 200
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")

Sample = list[tuple[int, list[str]]]  # a file's first non-empty rows, each with its line number


class Layout(Options):
    """How a table file is written. Its delimiter, quoting, header and sheet are detected unless they are set."""

    delimiter: Literal[",", ";", "\t", "|", " "] | None = None
    """The table's delimiter; detected by default."""
    quoting: bool | None = None
    """Whether quotes enclose fields; detected by default."""
    header: bool | None = None
    """Whether the first row names the columns. Where columns are given by number, a first row that looks like the
    others is taken for data, with a note."""
    sheet: str | None = Field(default=None, coerce_numbers_to_str=True)
    """The sheet of a workbook; by default the one that has the task's columns."""
    encoding: Encoding | None = None
    """The files' encoding, such as `cp1250`. By default UTF-8. A byte-order mark overrides it."""


class Header(NamedTuple):
    """A table's column names. A file without a header gets the names "0", "1" and so on."""

    columns: list[str]
    has_header: bool
    titles: list[str]  # lines above the header
    line: int  # the line number of the header, or of the first row if there is no header
    row_names: bool = False  # the header's line has no cell for the first column

    def is_repeated_by(self, cells: Sequence[object]) -> bool:
        if not self.has_header or len(self.columns) == 1:
            return False
        # This runs for every row, so a cheap test of the first cell comes first.
        if str(cells[0]).strip().casefold() != normalize_name(self.columns[0]):
            return False
        pairs = zip(cells, self.columns, strict=False)
        return all(normalize_name(str(cell)) == normalize_name(name) for cell, name in pairs)


class Grid(NamedTuple):
    """A delimited file or a sheet. `records` yields the number and cells of each non-empty row, from the header on."""

    header: Header
    records: Callable[[], Iterator[tuple[int, list[Any]]]]
    layout: Layout  # with all that was detected


class HeaderMatch(NamedTuple):
    """Where a table starts, and how well that fits the file."""

    first: int  # the index of its first row, after any titles
    has_names: bool  # whether that row has all the wanted names
    consistency: float  # the share of rows that are as wide as it, discounted if there is only one column


def normalize_name(name: str) -> str:
    """Normalise a name for comparison, ignoring case, extra whitespace and Unicode variants of a letter."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\u200b", "").casefold().split())


def has_names(cells: Sequence[str], wanted: Sequence[str]) -> bool:
    return bool(wanted) and set(map(normalize_name, wanted)) <= set(map(normalize_name, cells))


def find_header(rows: Sample, wanted: Sequence[str], header: bool | None) -> HeaderMatch:
    width = statistics.mode(len(cells) for _, cells in reversed(rows))
    named = [i for i, (_, cells) in enumerate(rows) if has_names(cells, wanted)]
    # A title fills only one cell, even if a spreadsheet padded its line with delimiters.
    filled = [i for i, (_, cells) in enumerate(rows) if sum(map(bool, map(str.strip, cells))) >= min(width, 2)]
    full_width = [i for i in filled[:20] if len(rows[i][1]) == width]
    unnamed_index = width == 2 and len(rows[0][1]) == 2 and not rows[0][1][0]  # pandas leaves its index unnamed
    may_have_title = header is not False and (named or not unnamed_index)
    first = next(iter(named + full_width), 0) if may_have_title else 0
    columns = len(rows[first][1])
    consistency = sum(len(cells) == columns for _, cells in rows[first:]) / len(rows)
    return HeaderMatch(first, bool(named), consistency if columns > 1 else 0.6 * consistency)


def read_header(path: Path, rows: Sample, wanted: Sequence[str], header: bool | None) -> Header:
    """Find the column names in a file's first rows. If `header` is None, detect whether there is a header."""
    first = find_header(rows, wanted, header).first
    line, cells = rows[first]
    below = [cells for _, cells in rows[first + 1 :]]
    for number, row in rows[:first]:
        if _looks_like_data(row, below):
            raise InputError(f"{path}, line {number}: a row comes before the header; move line {line} to the top")
    if header is None:
        is_numbering = len(cells) > 1 and cells == [*map(str, range(len(cells)))]  # pandas' default names
        header = bool(wanted or first) or is_numbering or not _looks_like_data(cells, below)
    columns = [cell.strip() for cell in cells] if header else [*map(str, range(len(cells)))]
    last_column = max((i for _, row in rows[first:] for i, cell in enumerate(row) if cell.strip()), default=0)
    return Header(columns[: last_column + 1], header, [" ".join(row).strip() for _, row in rows[:first]], line)


def _looks_like_data(row: list[str], others: list[list[str]]) -> bool:
    """Return whether a row is as wide as other rows, and shares a value or a numeric column with them."""
    normalized = [*map(normalize_name, row)]
    same_width = ([*map(normalize_name, other)] for other in others if len(other) == len(row))
    peers = [other for other in same_width if other != normalized]
    columns = zip(normalized, *peers, strict=True) if peers and len(row) > 1 else ()
    return any(cell and (cell in rest or all(map(_NUMBER.fullmatch, [cell, *rest]))) for cell, *rest in columns)
