"""Finding where a table starts: any title lines, the header, and the first row of data."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from oolong.common.errors import InputError
from oolong.common.options import Options
from oolong.data.formats.text_files import Encoding

SNIFFED_LINES = 200
MAX_COLUMNS = 16_384  # as in a spreadsheet
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")

Sample = list[tuple[int, list[str]]]  # a file's first non-empty rows, each with its line number


class Layout(Options):
    """How a table file is written. Options that are not set are detected from the file."""

    delimiter: Literal[",", ";", "\t", "|", " "] | None = None
    """The table's delimiter. It is detected by default."""
    quoting: bool | None = None
    """Whether quotes enclose fields. It is detected by default."""
    header: bool | None = None
    """Whether the first row names the columns. Where columns are given by number, a first row that looks like the
    others is taken for data, with a note."""
    sheet: str | None = Field(default=None, coerce_numbers_to_str=True)
    """The sheet of a workbook; by default the one that has the task's columns."""
    encoding: Encoding | None = None
    """The files' encoding, such as `cp1250`. It is detected by default."""

    def key_fields(self) -> dict[str, object]:
        sheet = {} if self.sheet is None else {"sheet": self.sheet}
        return {"delimiter": self.delimiter, "quoting": self.quoting, "header": self.header, **sheet}


class Header(NamedTuple):
    """A table's column names. A file without a header gets the names "0", "1" and so on."""

    columns: list[str]
    has_header: bool
    titles: list[str]  # lines above the header
    line: int  # the line number of the header, or of the first row if there is no header
    row_names: bool = False  # the header's line has no cell for the first column

    def reject_repeated_header(self, cells: Sequence[object], place: str) -> None:
        """Raise an `InputError` if a data row repeats the header."""
        names = self.columns
        # This runs for every row, so a cheap test of the first cell comes first.
        if self.has_header and len(names) > 1 and str(cells[0]).strip().casefold() == normalize_name(names[0]):
            pairs = zip(cells, names, strict=False)
            if all(normalize_name(str(cell)) == normalize_name(name) for cell, name in pairs):
                raise InputError(f"{place}: the header again, as happens when files are concatenated; delete this row")


def normalize_name(name: str) -> str:
    """Normalise a name for comparison, ignoring case, extra whitespace and Unicode variants of a letter."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\u200b", "").casefold().split())


def check_width(path: Path, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{path}: over {MAX_COLUMNS:,} columns; keep only those that are needed")


def find_header(rows: Sample, wanted: Sequence[str], header: bool | None) -> tuple[int, tuple[bool, float]]:
    """Return the index of the table's first row (after any titles), and a score for comparing ways to parse the file.

    The score is a pair: whether a row has all the `wanted` names, and the share of rows that are as wide as the first,
    discounted if there is only one column.
    """
    width = Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]
    names = {normalize_name(name) for name in wanted}
    named = [i for i, (_, cells) in enumerate(rows) if names and names <= set(map(normalize_name, cells))]
    # A title fills only one cell, even if a spreadsheet padded its line with delimiters.
    filled = [i for i, (_, cells) in enumerate(rows) if sum(map(bool, map(str.strip, cells))) >= min(width, 2)]
    full_width = [i for i in filled[:20] if len(rows[i][1]) == width]
    unnamed_index = len(rows[0][1]) == width == 2 and not rows[0][1][0]  # pandas leaves its index column unnamed
    first = (named or full_width or [0])[0] if header is not False and (named or not unnamed_index) else 0
    consistency = sum(len(cells) == len(rows[first][1]) for _, cells in rows[first:]) / len(rows)
    return first, (bool(named), consistency * (1 if len(rows[first][1]) > 1 else 0.6))


def read_header(path: Path, rows: Sample, wanted: Sequence[str], header: bool | None) -> Header:
    """Find the column names in a file's first rows. If `header` is None, detect whether there is a header."""
    first, _ = find_header(rows, wanted, header)
    (line, cells), below = rows[first], [cells for _, cells in rows[first + 1 :]]
    check_width(path, len(cells))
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
